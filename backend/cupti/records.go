package cupti

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

// The spool's records, as collector.h defines them.
const (
	recordBegin = iota + 1
	recordDevice
	recordOpen
	recordTick
	recordClose
	recordEnd
	recordCall
	recordInstant
	recordString
	recordActivity
	recordLoss
	recordFault
	recordNotice
	recordMarker
	recordSymbol
	recordCounters
	recordSample
	recordPCContext
	recordCubin
	recordCubinGone
	recordPCFunction
	recordPC
	recordPCTotals
	recordSign
	recordThread
	recordSeed
)

const (
	recordOpenRanges = decoding.Lasting + 1 + iota
	recordNode
	recordNodeName
)

const (
	openRangesSize = 8
	nodeSize       = 32
	deviceSize     = 192
	callSize       = 24

	markerSize  = 24
	readingSize = 24
	symbolSize  = 16

	pcContextSize   = 8
	stallReasonSize = 132
	cubinPartSize   = 24
	pcFunctionSize  = 24
	pcSize          = 16
	pcTotalsSize    = 32
)

// leastPayload is the size of each record's fixed part.
var leastPayload = [...]int{
	recordBegin: 8, recordDevice: deviceSize, recordOpen: 24, recordTick: 24, recordClose: 24, recordCall: callSize,
	recordInstant: callSize + 16, recordString: 4, recordActivity: 4, recordLoss: 16, recordFault: 4,
	recordMarker:   markerSize,
	recordCounters: readingSize, recordSample: readingSize,
	recordPCContext: pcContextSize, recordCubin: cubinPartSize, recordCubinGone: 8,
	recordPCFunction: pcFunctionSize, recordPC: pcSize,
	recordPCTotals: pcTotalsSize, recordSymbol: symbolSize, recordSign: 4,
	recordThread: decoding.ThreadSize, recordSeed: decoding.SeedSize,
}

const (
	callExit = 1 << iota
	callLaunch
	callCaptured
	callOutside
)

// A loss record's source is an activity kind, or one of these.
const (
	lossCallbacks    = planKinds // plus the callback domain
	lossVendor       = lossCallbacks + planDomains
	lossReadings     = lossVendor + 1
	lossMarkers      = lossVendor + 2
	lossEarlyMarkers = lossVendor + 3
	lossDeepRanges   = lossVendor + 4
)

// stringSlots is the number of strings that the decoder must remember.
const stringSlots = 1 + planStrings*4096

var le = binary.LittleEndian

// setup is what the decoder must know of a recording besides what the collector
// finds out. It passes through the collector as JSON, into the first record.
type setup struct {
	Program   string
	Filter    string
	Callbacks []extraCallback     `json:",omitempty"`
	Counters  *counting           `json:",omitempty"`
	PCs       *tracing.PCSampling `json:",omitempty"`
	Notices   []string            `json:",omitempty"`
}

type call struct {
	time                int64
	correlation, thread uint32
	value               uint32 // the context on entry, the result on exit
	id                  uint16
	domain, flags       uint8
	origin              *tracing.Origin
}

// read sets the members one by one: copying a whole call just after that would
// stall the processor.
func (c *call) read(p []byte) {
	_ = p[callSize-1]
	c.time, c.correlation, c.thread, c.value = int64(le.Uint64(p)), le.Uint32(p[8:]),
		le.Uint32(p[12:]), le.Uint32(p[16:])
	c.id, c.domain, c.flags = le.Uint16(p[20:]), p[22], p[23]
}

// result is what the exit of a call returned.
func (c *call) result(of *callback) int64 {
	if c.flags&callExit == 0 || of.noStatus {
		return 0
	}
	return int64(c.value)
}

func readMoment(p []byte) (time, other int64, fence uint32) {
	return int64(le.Uint64(p)), int64(le.Uint64(p[8:])), le.Uint32(p[16:])
}

func readDevice(p []byte, process uint32) tracing.Device {
	uuid := p[24:40]
	return tracing.Device{
		Process: process, Vendor: tracing.CUDA,
		Memory: le.Uint64(p), Ordinal: le.Uint32(p[8:]), Processors: le.Uint32(p[12:]),
		Architecture: fmt.Sprintf("sm_%d%d", le.Uint32(p[16:]), le.Uint32(p[20:])),
		UUID:         fmt.Sprintf("GPU-%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:]),
		PCIAddress:   strings.ToLower(decoding.CString(p[40:64])),
		Name:         decoding.CString(p[64:deviceSize]),
	}
}

// unwrapper widens CUPTI's 32-bit correlation ids, which a busy process uses up
// in an hour. It must see an id at least once in every 2^31.
type unwrapper struct {
	newest int64
	primed bool
}

func (u *unwrapper) widen(id uint32) int64 {
	if !u.primed {
		u.newest, u.primed = int64(id), true
	}
	wide := u.newest + int64(int32(id-uint32(u.newest)))
	u.newest = max(u.newest, wide)
	return wide
}
