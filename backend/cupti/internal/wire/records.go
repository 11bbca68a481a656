package wire

import "github.com/gpuprof/gpuprof/backend/internal/decoding"

// The spool's records, as collector.h defines them.
const (
	RecordBegin = iota + 1
	RecordDevice
	RecordOpen
	RecordTick
	RecordClose
	RecordEnd
	RecordCall
	RecordInstant
	RecordString
	RecordActivity
	RecordLoss
	RecordFault
	RecordNotice
	RecordMarker
	RecordSymbol
	RecordCounters
	RecordSample
	RecordPCContext
	RecordCubin
	RecordCubinGone
	RecordPCFunction
	RecordPC
	RecordPCTotals
	RecordObservation
	RecordThread
	RecordSeed
	RecordPlan
	RecordFence
)

const (
	RecordOpenRanges = decoding.Lasting + 1 + iota
	RecordNode
	RecordNodeName
)

const (
	OpenRangesSize = 8
	NodeSize       = 32
	DeviceSize     = 192
	CallSize       = 24

	MarkerSize  = 24
	ReadingSize = 24
	SymbolSize  = 16

	PCContextSize   = 8
	StallReasonSize = 132
	CubinPartSize   = 24
	PCFunctionSize  = 24
	PCSize          = 16
	PCTotalsSize    = 32
)

const (
	CallExit = 1 << iota
	CallLaunch
	CallCaptured
	CallOutside
)

// A loss record's source is an activity kind, or one of these.
const (
	LossCallbacks    = PlanKinds // plus the callback domain
	LossVendor       = LossCallbacks + PlanDomains
	LossReadings     = LossVendor + 1
	LossMarkers      = LossVendor + 2
	LossEarlyMarkers = LossVendor + 3
	LossDeepRanges   = LossVendor + 4
)

// The values of enum sign.
const (
	SawChildKernels = iota
	SawDeviceGraphs
	SawUnreportedGraphs
	SawOverlap
	SawMigrations
	SawNoMigrations
	ObservationCount
)

// The parts of struct marker.
const (
	MarkerStart = iota
	MarkerEnd
	MarkerMark
	MarkerPush
	MarkerPop
)

// The states of struct reading.
const (
	ReadingBegun = iota
	ReadingWhole
	ReadingLost
	ReadingAmidCapture
	ReadingNoKernel
)

// symbolSlots is collector.h's.
const SymbolSlots = 1 << 13

const (
	// The flags of struct pc_totals.
	PCsOverflowed = 1
	PCsLast       = 2
	PCsSkipped    = 4
)
