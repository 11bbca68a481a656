package decoder

import (
	"cmp"
	"slices"

	"github.com/gpuprof/gpuprof/backend/internal/codelines"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// dispatchSlots is several times what a queue holds.
	dispatchSlots = 1 << 16
	// Samples are summed until the next tick, or until they are of so many instructions.
	maxInstructions = 4096

	UnknownReason = "unknown"
)

// StateNames has the SDK's reasons for not issuing, without their prefix.
var StateNames = [stateIssued + 1]string{
	rocprof.PCSamplingInstructionNotIssuedReasonNone:                   UnknownReason,
	rocprof.PCSamplingInstructionNotIssuedReasonNoInstructionAvailable: "no_instruction_available",
	rocprof.PCSamplingInstructionNotIssuedReasonALUDependency:          "alu_dependency",
	rocprof.PCSamplingInstructionNotIssuedReasonWaitcnt:                "waitcnt",
	rocprof.PCSamplingInstructionNotIssuedReasonInternalInstruction:    "internal_instruction",
	rocprof.PCSamplingInstructionNotIssuedReasonBarrierWait:            "barrier_wait",
	rocprof.PCSamplingInstructionNotIssuedReasonArbiterNotWin:          "arbiter_not_win",
	rocprof.PCSamplingInstructionNotIssuedReasonArbiterWinExStall:      "arbiter_win_ex_stall",
	rocprof.PCSamplingInstructionNotIssuedReasonOtherWait:              "other_wait",
	rocprof.PCSamplingInstructionNotIssuedReasonSleepWait:              "sleep_wait",
	stateIssued: "issued",
}

type sampledDispatch struct {
	id, kernel, launch uint64
	origin             *tracing.Origin
}

type pcKey struct {
	dispatch, code, offset uint64
	device                 uint32
}

type stateCounts [len(StateNames)]uint64

// instruction is the samples of one dispatch at one address.
type instruction struct {
	dispatch           sampledDispatch
	device             uint32
	place              codelines.Place
	noLine             string
	fetched            int64
	sampled, notIssued stateCounts
}

type pcTable struct {
	dispatches   []sampledDispatch // by id, modulo dispatchSlots
	instructions []instruction
	index        map[pcKey]int
}

func (d *Decoder) samplesPCs() bool { return len(d.setup.StallReasons) > 0 }

// dispatched comes within the launch call. It takes the origin from there, as OriginOf
// would take the launch's work for reported.
func (d *Decoder) dispatched(p []byte) {
	s := sampledDispatch{id: le.Uint64(p), kernel: le.Uint64(p[8:]), launch: le.Uint64(p[16:])}
	for _, c := range d.threads.Get(le.Uint32(p[24:])).Open {
		if c.Correlation == s.launch && c.flags&callLaunch != 0 {
			s.origin = c.origin
		}
	}
	if d.pcs.dispatches == nil {
		d.pcs.dispatches = make([]sampledDispatch, dispatchSlots)
	}
	d.pcs.dispatches[s.id%dispatchSlots] = s
}

func (d *Decoder) addPCs(p []byte, b *tracing.Batch) {
	if !d.Opened {
		return
	}
	fetched := max(int64(le.Uint64(p)), d.Now)
	device, present := ordinal(d.setup.GPUs, le.Uint64(p[8:]))
	for p = p[16:]; len(p) >= PCSize; p = p[PCSize:] {
		flagged, samples := le.Uint32(p[24:]), uint64(le.Uint32(p[28:]))
		state := flagged &^ stateNoneIssued
		if state > stateIssued || StateNames[state] == "" {
			state = uint32(rocprof.PCSamplingInstructionNotIssuedReasonNone)
		}
		if !present {
			d.loss(lossInvalidPCs, samples, 0)
		} else if slices.Contains(d.setup.StallReasons, StateNames[state]) {
			at := d.instruction(pcKey{le.Uint64(p), le.Uint64(p[8:]), le.Uint64(p[16:]), device}, b)
			at.fetched = fetched
			at.sampled[state] += samples
			if flagged&stateNoneIssued != 0 {
				at.notIssued[state] += samples
			}
		}
	}
}

func (d *Decoder) instruction(key pcKey, b *tracing.Batch) *instruction {
	t := &d.pcs
	if i, known := t.index[key]; known {
		return &t.instructions[i]
	}
	if t.index == nil {
		t.index = map[pcKey]int{}
	} else if len(t.instructions) == maxInstructions {
		d.releasePCs(b)
	}
	next := instruction{device: key.device}
	if t.dispatches != nil && t.dispatches[key.dispatch%dispatchSlots].id == key.dispatch {
		next.dispatch = t.dispatches[key.dispatch%dispatchSlots]
	}
	if next.dispatch.id == 0 {
		d.Notice(tracing.NoticeDetailLost,
			"Some PC samples have no launch: it was before the recording or long before the sample, "+
				"or the SDK did not know it.")
	}
	next.place, next.noLine = d.code.locate(key.code, key.offset)
	next.place.Function = cmp.Or(next.place.Function, d.symbols[next.dispatch.kernel].name)
	t.index[key], t.instructions = len(t.instructions), append(t.instructions, next)
	return &t.instructions[len(t.instructions)-1]
}

// releasePCs turns the sums so far into events.
func (d *Decoder) releasePCs(b *tracing.Batch) {
	t := &d.pcs
	for i := range t.instructions {
		at := &t.instructions[i]
		d.addSamples(b, at, tracing.Sampled, &at.sampled)
		d.addSamples(b, at, tracing.NotIssued, &at.notIssued)
	}
	clear(t.index)
	t.instructions = t.instructions[:0]
}

func (d *Decoder) addSamples(b *tracing.Batch, at *instruction, operation tracing.Operation, counts *stateCounts) {
	var values []tracing.CounterValue
	for state, samples := range counts {
		if samples > 0 {
			values = append(values, tracing.CounterValue{Name: StateNames[state], Value: float64(samples)})
		}
	}
	if values == nil {
		return
	}
	e := d.Add(b, topic{Domain: tracing.PCSample, Operation: operation}, at.fetched, at.fetched)
	e.Name, e.Address, e.Counters = at.place.Function, at.place.Offset, values
	e.Device, e.Flags, e.Correlation, e.Origin = at.device, tracing.HasDevice, at.dispatch.launch, at.dispatch.origin
	if at.place.Line == 0 {
		d.Attach(e, tracing.Field{Name: stalls.NoLineField, Text: at.noLine})
		return
	}
	d.Attach(e, tracing.Field{Name: stalls.FileField, Text: at.place.File})
	d.Attach(e, tracing.Field{Name: stalls.LineField, Value: int64(at.place.Line)})
}
