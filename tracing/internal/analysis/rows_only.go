package analysis

import "github.com/gpuprof/gpuprof/tracing"

// NewRowsBuilder returns a Builder of nothing but the rows by kernel, line, region or call,
// and the totals of kernels and PC samples. It keeps nothing for a process or a device, so
// it costs little beside a whole Builder that takes the same batches.
func NewRowsBuilder(by By, w Window) *Builder {
	b := New(Options{By: by, Window: w})
	b.rowsOnly = true
	return b
}

// addRows is add for a Builder from NewRowsBuilder.
func (r *Recording) addRows(events []tracing.Event) {
	b := r.sum
	for i := range events {
		e := &events[i]
		switch {
		case !r.startsInWindow(e):
		case e.Domain == tracing.Kernel:
			r.addKernel(e, b.kernelNames.of(e.Name), nil)
		case e.Domain == tracing.Sample && e.Operation == tracing.ReadCounters && e.Name != "":
			r.addUntimed(e, nil)
		case e.Domain == tracing.PCSample:
			b.addPCSample(e)
		case e.Domain == tracing.Runtime && b.options.By == ByAPI:
			b.runtimeNames.of(string(e.Operation)).row.add(elapsed(e))
		case e.Domain == tracing.Driver && b.options.By == ByAPI:
			b.driverNames.of(string(e.Operation)).row.add(elapsed(e))
		}
	}
}
