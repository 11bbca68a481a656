package rocprofv3

import (
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// readCounters reads the values of kernels' counters, of which there is a row for each unit of the
// chip. A kernel's rows are summed while they follow each other, and ingest sums any that do not.
func (p *eventParser) readCounters() {
	table := p.table(valuesTable)
	names := p.namesOf("info_pmc", "name")
	var (
		kernel   ingest.Record
		isKernel bool
		counters sums // by the Text of their names
	)
	for table.Next() {
		if table.First() {
			table.Require(asWritten, "event_id", "pmc_id", "value")
		}
		if _, streamed := table.NullInt("sample_id"); streamed {
			p.trace.Notice(tracing.NoticeNotRecorded, "rocprofv3's streamed counters (SPM) are left out.")
			continue
		}
		id := table.Uint64("event_id")
		if id == 0 {
			p.trace.Notice(tracing.NoticeDetailLost, "Counter values that name no kernel are left out.")
			continue
		}
		if id != kernel.Dispatch {
			p.addCounters(&kernel, &counters)
			kernel = ingest.Record{Process: p.index, Dispatch: id}
			// The kernel driver's events have values in this table too.
			category := p.readEvent(&kernel, table).category
			isKernel = category == dispatchCategory || category == ""
		}
		if isKernel {
			name := p.trace.named(names(table.NullInt("pmc_id")), "counter", uint64(table.Int("pmc_id")))
			counters.add(counterValue{uint64(name), table.Float("value")})
		}
	}
	p.addCounters(&kernel, &counters)
}

// addCounters adds a kernel's sums to the trace, and resets them.
func (p *eventParser) addCounters(kernel *ingest.Record, counters *sums) {
	for _, v := range counters.values {
		p.trace.addCounter(kernel, ingest.Text(v.id), 0, v.sum)
	}
	counters.reset()
}
