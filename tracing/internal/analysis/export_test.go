package analysis

import "github.com/gpuprof/gpuprof/tracing"

// SetLimits makes a small recording flush as often as a large one does.
func (b *Builder) SetLimits(step, held int) { b.sweep.limits = limits{step, held} }

// Held returns how many intervals wait to be flushed.
func (b *Builder) Held() int {
	work, host := b.sweep.held()
	return work + host
}

// NewBuilder returns a Builder of a whole recording on a host.
func NewBuilder(by By, host string) *Builder { return New(tracing.Header{Host: host}, Options{By: by}) }
