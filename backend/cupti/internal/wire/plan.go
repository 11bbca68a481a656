// Package wire describes the memory that Go shares with the collector's C: the plan, and the spool's records.
package wire

import "unsafe"

// These and the plan types are those of collector.h.
const (
	PlanDomains   = 8
	PlanCallbacks = 2048
	PlanKinds     = 128
	PlanStrings   = 4
	PlanOwned     = 2
	ShortFields   = 24
	MaxMetrics    = 512
	PlanNames     = 32 << 10
	PlanReasons   = 8 << 10

	DoRecord       = 1 << 0
	DoNotify       = 1 << 1
	DoRecordLaunch = 1 << 2
	DoNotifyLaunch = 1 << 3
	DoWatch        = 1 << 4
	HasSymbol      = 1 << 5
	DoMarker       = 1 << 6
	DoName         = 1 << 7
	DoGuard        = 1 << 8
	DoOverlap      = 1 << 9
	Waits          = 1 << 11
	LaunchesGraph  = 1 << 12
	DoUnload       = 1 << 21
	DoFlush        = 1 << 16
	DoReady        = 1 << 17
	DoResume       = 1 << 18
	DoPause        = 1 << 19
	DoCount        = 1 << 20
	BeginsCapture  = 1 << 22
	EndsCapture    = 1 << 23
	DoSample       = 1 << 24
	DoPCs          = 1 << 25
	DoDrainPCs     = 1 << 26
	DoCubin        = 1 << 27
	DoNode         = 1 << 31

	InspectModule        = 1 << 13
	InspectChange        = 1 << 13
	InspectUnifiedMemory = 2 << 13
	InspectFlags         = 3 << 13
	InspectFlagsInStruct = 4 << 13
	InspectKernelNode    = 5 << 13
	InspectNode          = 6 << 13
	InspectNodeV2        = 7 << 13

	PerThreadStream = 1 << 10
	StreamFirst     = 1 << 28
	StreamSecond    = 2 << 28
	StreamInLaunch  = 3 << 28
	StreamInConfig  = 4 << 28
)

type PlanKind struct {
	On, Dump, Apart, StaysOn bool
	Owned                    [PlanOwned]uint16
	Strings                  [PlanStrings]uint16
	Form                     ShortForm
}

type ShortForm struct {
	Size, Count uint16
	Fields      [ShortFields]ShortField
}

type ShortField struct {
	ID, Size uint8
	Offset   uint16
}

type PlanMetrics struct {
	Period                  uint64
	Count, Launches, Choose uint32
	EmptyCache              uint32
	UsualKind, ReplayKind   uint32
	Names                   [PlanNames]byte
}

type PlanPCs struct {
	HardwareBuffer, ScratchBuffer       uint64
	Period, PerDrain, Serialize, Stride uint32
	Reasons                             [PlanReasons]byte
}

// plan is what the collector is told to do.
type Plan struct {
	Callbacks                      [PlanDomains][PlanCallbacks]uint32
	Kinds                          [PlanKinds]PlanKind
	Guarded, ChecksOverlap         uint32
	Stacks, Regions                uint32
	ShortRecords, HasUnifiedMemory uint32
	Metrics                        PlanMetrics
	PCs                            PlanPCs
}

// wholeMax is the largest record that short.c can make.
const WholeMax = 256

func (P *Plan) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(P)), unsafe.Sizeof(*P)) }
