package cupti

// Read returns an event's counts in an enabled group, and sets them to zero.
// There is one for each of the domain's profiled instances if
// [EventGroupAttrProfileAllDomainInstances] is set, and otherwise just one.
func (g *EventGroup) Read(event EventID) (counts []uint64, err error) {
	const function = "cuptiEventGroupReadEvent"
	defer g.lock().Unlock()
	instances, err := g.instances()
	if err != nil {
		return nil, err
	}
	values, first, size := newArray[uint64](instances)
	result := g.library.eventGroupReadEvent(g.handle, EventReadFlagNone, uint32(event), &size, first)
	if err := check(function, result); err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, misreport(function, "no count")
	}
	return filled(function, values, size)
}

// ReadAll is [EventGroup.Read] for all the group's events at once.
func (g *EventGroup) ReadAll() (counts map[EventID][]uint64, err error) {
	const function = "cuptiEventGroupReadAllEvents"
	defer g.lock().Unlock()
	instances, err := g.instances()
	if err != nil {
		return nil, err
	}
	events, err := g.count(EventGroupAttrNumEvents)
	if err != nil {
		return nil, err
	}
	ids, firstID, idBytes := newArray[uint32](events)
	values, firstValue, valueBytes := newArray[uint64](events * instances)
	var read uint64
	result := g.library.eventGroupReadAllEvents(g.handle, EventReadFlagNone, &valueBytes, firstValue,
		&idBytes, firstID, &read)
	if err := check(function, result); err != nil {
		return nil, err
	}
	if ids, err = filled(function, ids, idBytes); err != nil {
		return nil, err
	}
	if values, err = filled(function, values, valueBytes); err != nil {
		return nil, err
	}
	if read == 0 || read != uint64(len(ids)) || len(values) == 0 || len(values)%len(ids) != 0 {
		return nil, misreport(function, "%d counts and %d ids for %d events", len(values), len(ids), read)
	}
	// Each instance's counts lie together.
	counts = make(map[EventID][]uint64, len(ids))
	for i, value := range values {
		id := EventID(ids[i%len(ids)])
		counts[id] = append(counts[id], value)
	}
	return counts, nil
}

// instances is how many counts a read gives for each event.
func (g *EventGroup) instances() (int, error) {
	all, err := readOne[int32](g.attribute, EventGroupAttrProfileAllDomainInstances)
	if err != nil || all == 0 {
		return 1, err
	}
	return g.count(EventGroupAttrInstanceCount)
}
