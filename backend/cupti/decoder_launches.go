package cupti

// launchSlots bounds how many correlation ids later a launch is remembered.
// Work that reports later than that still has its launch's id, and is placed in
// the recording by the fences.
const launchSlots = 1 << 17

type launch struct {
	start   int64
	id      uint32
	outside bool // it came as the recording started or stopped, and is no part of it
	kernel  bool // it launched one kernel, not a graph or a copy
}

// launchTable ties work to its launch, and notices kernels that never report.
type launchTable struct {
	slots *[launchSlots]launch
	// expected counts kernel launches that succeeded and were not captured;
	// reported counts the records of such kernels, with times or without.
	expected, reported uint64
	vendorDropped      uint64
	// graphs counts graph launches that succeeded, and graphWork their records.
	graphs, graphWork uint64
}

func (t *launchTable) put(id int64, l launch) {
	if t.slots == nil {
		t.slots = new([launchSlots]launch)
	}
	l.id = uint32(id)
	t.slots[l.id%launchSlots] = l
}

func (t *launchTable) get(id int64) (launch, bool) {
	if t.slots == nil {
		return launch{}, false
	}
	l := t.slots[uint32(id)%launchSlots]
	return l, l.start != 0 && l.id == uint32(id)
}

// missing counts the launched kernels that have no record and that no count of
// dropped records can explain, so that none is counted twice.
func (t *launchTable) missing(droppedKernels uint64) uint64 {
	return t.expected - min(t.expected, t.reported+droppedKernels+t.vendorDropped)
}
