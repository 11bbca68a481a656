package decoder

import (
	"encoding/binary"
	"time"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// These are those of collector.h.
const (
	CallSize = 32
	BlobSize = 64
	PCSize   = 32

	stateIssued     = 16
	stateNoneIssued = 32

	lossBuffers    = release.MaxKinds
	lossTraces     = 2 * release.MaxKinds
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
	RecordUnloaded
	recordThread
	recordSeed
	recordPlan
)

// leastPayload is the size of each record's fixed part.
var leastPayload = [...]int{
	recordOpen: 16, recordTick: 8, recordClose: 8, recordCall: CallSize, recordBuffered: 16, recordSymbol: 16,
	recordChosen: 24, recordBlob: BlobSize, recordLoss: 24, recordFault: 8, recordEnqueued: 24,
	recordCounted: 8, recordValues: 16, recordSample: 24, recordDispatch: 32, recordPCs: 16, RecordUnloaded: 8,
	recordThread: decoding.ThreadSize, recordSeed: decoding.SeedSize,
}

// A call's flags hold its phase and these.
const (
	callPhase   = 3
	callLaunch  = 4
	callPayload = 8
)

var le = binary.LittleEndian

// Setup is what the decoder must know of a recording. It passes through the
// collector as JSON, into the first record.
type Setup struct {
	Process tracing.Process
	Filter  string
	// Version is the SDK's, as one number. With AgentSize it selects the tables.
	Version    uint32
	AgentSize  int
	GPUs       []GPU
	Operations []release.ExtraOperation `json:",omitempty"`
	Services   []threadtrace.Service    `json:",omitempty"`
	Notices    []string                 `json:",omitempty"`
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

// GPU is an agent that HIP can see.
type GPU struct {
	Agent uint64
	tracing.Device
}

// ordinal reports false for the host, and for no agent at all.
func ordinal(gpus []GPU, agent uint64) (uint32, bool) {
	for i := range gpus {
		if gpus[i].Agent == agent {
			return gpus[i].Ordinal, true
		}
	}
	return 0, false
}

// Call is the fixed part of a callback's record.
type Call struct {
	Time        int64
	Correlation uint64
	value       uint64
	Thread      uint32
	Operation   uint16
	Kind        uint8
	flags       uint8
	origin      *tracing.Origin
}

func (c *Call) Read(p []byte) {
	_ = p[CallSize-1]
	c.Time, c.Correlation, c.value, c.Thread = int64(le.Uint64(p)), le.Uint64(p[8:]),
		le.Uint64(p[16:]), le.Uint32(p[24:])
	c.Operation, c.Kind, c.flags = le.Uint16(p[28:]), p[30], p[31]
}

func (c *Call) Phase() rocprof.CallbackPhase { return rocprof.CallbackPhase(c.flags & callPhase) }

func (c *Call) Result(of *release.Operation) int64 {
	if !of.Status {
		return 0
	}
	return int64(int32(c.value))
}
