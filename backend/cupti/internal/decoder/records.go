package decoder

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

// leastPayload is the size of each record's fixed part.
var leastPayload = [...]int{
	wire.RecordBegin: 8, wire.RecordDevice: wire.DeviceSize, wire.RecordOpen: 24, wire.RecordTick: 24,
	wire.RecordClose: 24, wire.RecordFence: 24, wire.RecordCall: wire.CallSize,
	wire.RecordInstant: wire.CallSize + 16, wire.RecordString: 4, wire.RecordActivity: 4,
	wire.RecordLoss: 16, wire.RecordFault: 4,
	wire.RecordMarker:   wire.MarkerSize,
	wire.RecordCounters: wire.ReadingSize, wire.RecordSample: wire.ReadingSize,
	wire.RecordPCContext: wire.PCContextSize, wire.RecordCubin: wire.CubinPartSize, wire.RecordCubinGone: 8,
	wire.RecordPCFunction: wire.PCFunctionSize, wire.RecordPC: wire.PCSize,
	wire.RecordPCTotals: wire.PCTotalsSize, wire.RecordSymbol: wire.SymbolSize, wire.RecordObservation: 4,
	wire.RecordThread: decoding.ThreadSize, wire.RecordSeed: decoding.SeedSize,
}

// stringSlots is the number of strings that the decoder must remember.
const stringSlots = 1 + wire.PlanStrings*4096

var le = binary.LittleEndian

// setup is what the decoder must know of a recording besides what the collector
// finds out. It passes through the collector as JSON, into the first record.
type Setup struct {
	Program   string
	Filter    string
	Callbacks []release.ExtraCallback `json:",omitempty"`
	Counters  *Counting               `json:",omitempty"`
	PCs       *tracing.PCSampling     `json:",omitempty"`
	Notices   []string                `json:",omitempty"`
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
	_ = p[wire.CallSize-1]
	c.time, c.correlation, c.thread, c.value = int64(le.Uint64(p)), le.Uint32(p[8:]),
		le.Uint32(p[12:]), le.Uint32(p[16:])
	c.id, c.domain, c.flags = le.Uint16(p[20:]), p[22], p[23]
}

// result is what the exit of a call returned.
func (c *call) result(of *release.Callback) int64 {
	if c.flags&wire.CallExit == 0 || of.NoStatus {
		return 0
	}
	return int64(c.value)
}

func readMoment(p []byte) (time, other int64, fence uint32) {
	return int64(le.Uint64(p)), int64(le.Uint64(p[8:])), le.Uint32(p[16:])
}

func ReadDevice(p []byte, process uint32) tracing.Device {
	uuid := p[24:40]
	return tracing.Device{
		Process: process, Vendor: tracing.CUDA,
		Memory: le.Uint64(p), Ordinal: le.Uint32(p[8:]), Processors: le.Uint32(p[12:]),
		Architecture: fmt.Sprintf("sm_%d%d", le.Uint32(p[16:]), le.Uint32(p[20:])),
		UUID:         fmt.Sprintf("GPU-%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:]),
		PCIAddress:   strings.ToLower(decoding.CString(p[40:64])),
		Name:         decoding.CString(p[64:wire.DeviceSize]),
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
