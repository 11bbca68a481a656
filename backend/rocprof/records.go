package rocprof

import (
	"encoding/binary"
	"time"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// These are those of collector.h.
const (
	planKinds      = 64
	planOperations = 1024

	callSize = 32
	blobSize = 64
	pcSize   = 32

	stateIssued     = 16
	stateNoneIssued = 32

	lossBuffers    = planKinds
	lossTraces     = 2 * planKinds
	lossCounts     = lossTraces + 1
	lossSamples    = lossTraces + 2
	lossPCs        = lossTraces + 3
	lossInvalidPCs = lossTraces + 4
)

const (
	recordBegin = iota + 1
	recordOpen
	recordTick
	recordClose
	recordEnd
	recordCall
	recordBuffered
	recordSymbol
	recordChosen
	recordBlob
	recordPiece
	recordLoss
	recordFault
	recordEnqueued
	recordCounted
	recordValues
	recordSample
	recordDispatch
	recordPCs
	recordUnloaded
	recordThread
	recordSeed
)

// leastPayload is the size of each record's fixed part.
var leastPayload = [...]int{
	recordOpen: 16, recordTick: 8, recordClose: 8, recordCall: callSize, recordBuffered: 16, recordSymbol: 16,
	recordChosen: 24, recordBlob: blobSize, recordLoss: 24, recordFault: 8, recordEnqueued: 8,
	recordCounted: 8, recordValues: 16, recordSample: 24, recordDispatch: 32, recordPCs: 16, recordUnloaded: 8,
	recordThread: decoding.ThreadSize, recordSeed: decoding.SeedSize,
}

// A call's flags hold its phase and these.
const (
	callPhase   = 3
	callLaunch  = 4
	callPayload = 8
)

var le = binary.LittleEndian

// setup is what the decoder must know of a recording. It passes through the
// collector as JSON, into the first record.
type setup struct {
	Process tracing.Process
	Filter  string
	// Version is the SDK's, as one number. With AgentSize it selects the tables.
	Version    uint32
	AgentSize  int
	GPUs       []gpu
	Operations []extraOperation      `json:",omitempty"`
	Services   []threadtrace.Service `json:",omitempty"`
	Notices    []string              `json:",omitempty"`
	// Counters has a set for each agent that counts.
	Counters     map[uint64]counters.Set `json:",omitempty"`
	SamplePeriod time.Duration           `json:",omitempty"`
	// Choosing says that a pattern picks the kernels that are counted.
	Choosing bool `json:",omitempty"`
	// StallReasons are those to keep. There are some if, and only if, PCs are sampled.
	StallReasons []string `json:",omitempty"`
	// Foretold says that all work has a record when it is enqueued.
	Foretold bool `json:",omitempty"`
}

// gpu is an agent that HIP can see.
type gpu struct {
	Agent uint64
	tracing.Device
	dies, megahertz uint32 //nolint:unused // only a build with the collector reads them
}

// ordinal reports false for the host, and for no agent at all.
func ordinal(gpus []gpu, agent uint64) (uint32, bool) {
	for i := range gpus {
		if gpus[i].Agent == agent {
			return gpus[i].Ordinal, true
		}
	}
	return 0, false
}

type call struct {
	time               int64
	correlation, value uint64
	thread             uint32
	operation          uint16
	kind, flags        uint8
	origin             *tracing.Origin
}

func (c *call) read(p []byte) {
	_ = p[callSize-1]
	c.time, c.correlation, c.value, c.thread = int64(le.Uint64(p)), le.Uint64(p[8:]),
		le.Uint64(p[16:]), le.Uint32(p[24:])
	c.operation, c.kind, c.flags = le.Uint16(p[28:]), p[30], p[31]
}

func (c *call) phase() CallbackPhase { return CallbackPhase(c.flags & callPhase) }

func (c *call) result(of *operation) int64 {
	if !of.status {
		return 0
	}
	return int64(int32(c.value))
}
