package analysis

// SetLimits makes a small recording flush as often as a large one does.
func (b *Builder) SetLimits(step, held int) { b.limits = limits{step, held} }

// Held returns how many intervals wait to be flushed.
func (r *Recording) Held() int {
	work, host := r.sweep.held()
	return work + host
}

// NewBuilder returns a Builder of whole recordings.
func NewBuilder(by By) *Builder { return New(Options{By: by}) }
