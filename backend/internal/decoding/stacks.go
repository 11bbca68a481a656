package decoding

import (
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/tracing"
)

// UseStacks makes the decoder a hoststack.User.
func (d *Common) UseStacks(t *hoststack.Table) { d.Origins.sent = t }

// stackRecord takes one of the records with which an agent tells its stacks.
func (d *Common) stackRecord(record uint16, p []byte, b *tracing.Batch) error {
	if d.Origins.sent == nil {
		return nil
	}
	sample, err := d.Origins.sent.Take(record, p)
	if sample.Stack == nil || sample.Stack.Origin == nil || !d.Within(sample.End) {
		return err
	}
	d.launchers.get(sample.Thread).waitingIn = sample.Stack.CallOfBackward()
	if sample.End <= sample.Start {
		return nil
	}
	// Periods vary at random, so this follows the longest of the recent ones.
	d.samplePeriod = max(sample.End-sample.Start, d.samplePeriod-d.samplePeriod/32)
	start := max(sample.Start, d.header.Start, d.watermark)
	e := d.Add(b, capture.Topic{Domain: tracing.HostSample, Operation: tracing.ReadStack}, start, sample.End)
	e.Thread, e.Origin = sample.Thread, sample.Stack.Origin
	return nil
}

// noteStacks passes on what the user should know of the agent's stacks.
func (d *Common) noteStacks() {
	if d.Origins.sent == nil {
		return
	}
	for _, n := range d.Origins.sent.Notices() {
		d.Notice(n.Code, n.Text)
	}
}

// sentStack returns the stack that an agent's raw origin refers to, or nil for a goroutine's raw origin.
func (o *Origins) sentStack(raw []byte) *hoststack.Stack {
	if o.sent == nil || !hoststack.IsReference(raw) {
		return nil
	}
	return o.sent.Find(raw)
}

// ofStack is Of for a stack that an agent has sent.
func (o *Origins) ofStack(s *hoststack.Stack, ranges Ranges) *tracing.Origin {
	return o.nest(o.Of(nil, ranges), s.Origin)
}
