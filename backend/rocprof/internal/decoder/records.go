package decoder

import (
	"encoding/binary"
	"time"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// wordSize is that of a record's time, id or status.
const wordSize = 8

// leastPayload is the size of each record's fixed part.
var leastPayload = [...]int{
	wire.RecordOpen:     wire.OpenSize,
	wire.RecordTick:     wordSize,
	wire.RecordClose:    wordSize,
	wire.RecordCall:     wire.CallSize,
	wire.RecordBuffered: 2 * wordSize, // the SDK's size, kind and operation
	wire.RecordSymbol:   wire.SymbolSize,
	wire.RecordChosen:   wire.ChosenSize,
	wire.RecordBlob:     wire.BlobSize,
	wire.RecordLoss:     wire.LossSize,
	wire.RecordFault:    wordSize,
	wire.RecordEnqueued: wire.EnqueuedSize,
	wire.RecordCounted:  wordSize,
	wire.RecordValues:   wire.ValuesSize,
	wire.RecordSample:   wire.SampleSize,
	wire.RecordDispatch: wire.DispatchSize,
	wire.RecordPCs:      wire.PCBatchSize,
	wire.RecordUnloaded: wordSize,
	wire.RecordThread:   decoding.ThreadSize,
	wire.RecordSeed:     decoding.SeedSize,
	wire.RecordGraph:    wire.GraphSize,
}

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
	Notices    []tracing.Notice         `json:",omitempty"`
	// Counters has a set for each agent that counts.
	Counters     map[uint64]counters.Set `json:",omitempty"`
	SamplePeriod time.Duration           `json:",omitempty"`
	// Choosing says that a pattern picks the kernels that are counted.
	Choosing bool `json:",omitempty"`
	// StallReasons are those to keep. There are some if, and only if, PCs are sampled.
	StallReasons []string `json:",omitempty"`
	// InAgent says that the process may end without ending its recording. Its unreported work is then
	// counted from the records of what was enqueued.
	InAgent bool `json:",omitempty"`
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

// Call is one phase of a callback.
type Call struct {
	wire.Call
	origin *tracing.Origin
}

// Phase tells an entry from an exit.
func (c *Call) Phase() rocprof.CallbackPhase { return rocprof.CallbackPhase(c.Flags & wire.CallPhase) }

// Result is the error code of an exit, or zero if the operation returns none.
func (c *Call) Result(of *release.Operation) int64 {
	if !of.Status {
		return 0
	}
	return int64(int32(c.Value))
}
