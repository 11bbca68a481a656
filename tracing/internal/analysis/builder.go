package analysis

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// Builder adds up recordings, one after another. Those that overlap in time must be
// merged into one first, or their busy times add up. Its memory is bounded but for
// the number of processes, devices and recorded intervals.
type Builder struct {
	options Options
	limits  limits
	totals  Totals

	rows, copies, waits rowSet
	memsets             Row
	sampled             rowSet // a row for each device, of its samples
	// regions is filled, beside the rows of kernels, only for a diff.
	regions    *rowSet
	regionRows regionRows
	threads    threadSums
	lines      lineSet
	lineRoom   room

	labels      []label
	kernelNames *symbols
	// The tables of the other domains.
	runtimeNames, driverNames *symbols
	domainNames               map[tracing.Domain]*symbols

	gpus         map[gpuKey]*gpu
	gaps         longestGaps
	vendors      []tracing.Vendor
	pcSamples    PCSamples
	threadTraces ThreadTraces
	duration     time.Duration
	// stats has the losses and the notices of the recordings that were closed.
	stats tracing.Stats
	// missedWaits says that a recording could not see waits, filteredWaits that its filter
	// was why, and droppedCalls that gaps were explained without the shortest calls.
	missedWaits, filteredWaits, droppedCalls bool
	// missedTransfers says that a recording's filter left out copies or memsets.
	missedTransfers bool
	// rowsOnly says that it was made by NewRowsBuilder.
	rowsOnly bool
}

// NewBuilder returns a Builder of whole recordings.
func NewBuilder(by By) *Builder { return New(Options{By: by}) }

// New returns a Builder that holds no recording.
func New(o Options) *Builder {
	b := &Builder{
		options: o, limits: defaultLimits, lines: lineSet{},
		gpus: map[gpuKey]*gpu{}, domainNames: map[tracing.Domain]*symbols{},
	}
	b.rows.filter = o.Name
	b.kernelNames = newSymbols(tracing.Kernel, &b.labels, b.describeKernel)
	b.runtimeNames = newSymbols(tracing.Runtime, &b.labels, b.describeCall)
	b.driverNames = newSymbols(tracing.Driver, &b.labels, b.describeCall)
	return b
}

func (b *Builder) describeKernel(mangled string, listed bool) (s symbol) {
	switch o := b.options; {
	case o.By == ByKernel && !listed && o.Name == nil:
		s.row = &b.rows.others // demangling each launch would take too long
	case o.By == ByKernel:
		s.row = b.rows.named(names.Demangle(mangled))
	case o.By == ByLine && o.Name != nil:
		s.selected = o.Name.MatchString(names.Demangle(mangled))
	}
	return s
}

func (b *Builder) describeCall(name string, _ bool) symbol {
	s := symbol{waits: waitingCall.MatchString(name)}
	if b.options.By == ByAPI {
		s.row = b.rows.named(name)
	}
	return s
}

// labelOf labels an event that is neither a kernel nor a call.
func (b *Builder) labelOf(domain tracing.Domain, name string) uint32 {
	const maxDomains = 16
	if b.domainNames[domain] == nil && len(b.domainNames) >= maxDomains {
		domain = tracing.Domain(tracing.Other)
	}
	table := b.domainNames[domain]
	if table == nil {
		table = newSymbols(domain, &b.labels, func(string, bool) symbol { return symbol{} })
		b.domainNames[domain] = table
	}
	return table.of(name).label
}

func (b *Builder) addVendor(v tracing.Vendor) {
	if i, found := slices.BinarySearch(b.vendors, v); !found && v != "" {
		b.vendors = slices.Insert(b.vendors, i, v)
	}
}

// Report returns the sums so far. Busy times, gaps and waits are whole only for
// recordings that were closed.
func (b *Builder) Report() *Report {
	r := &Report{
		Complete:   b.stats.Lost.Complete(),
		Lost:       Lost(b.stats.Lost),
		Totals:     b.totals,
		By:         b.options.By,
		Window:     b.options.Window,
		Rows:       b.rows.sorted(),
		Lines:      b.lines.sorted(),
		Copies:     b.copies.sorted(),
		NoOrigin:   b.threads.sorted(),
		Devices:    b.devices(),
		Gaps:       b.gaps.finished(b.labels),
		Sync:       b.sync(),
		Sampled:    sampledDevices(&b.sampled),
		NoticeList: b.notices(),

		hasOrigins: b.threads.hasOrigins,
	}
	if b.droppedCalls {
		r.add(tracing.NoticeDetailLost,
			"Too many calls came ahead of their GPU work: the shortest are missing from what the host did in gaps.")
	}
	r.Totals.Duration = b.duration
	if b.threadTraces.Count > 0 {
		r.Totals.ThreadTraces = new(b.threadTraces)
	}
	if b.pcSamples != (PCSamples{}) {
		r.Totals.PCSamples = new(b.pcSamples)
	}
	if b.options.Name != nil {
		r.Name = b.options.Name.String()
	}
	if r.By == ByKernel {
		for i := range r.Rows {
			r.Rows[i].Kind = KindOf(r.Rows[i].Name)
		}
	}
	return r
}

// notices returns the recordings' notices, and one more if some names found no room.
func (b *Builder) notices() NoticeList {
	// The slices are not nil, so that JSON has empty lists.
	list := NoticeList{Notices: []string{}, NoticeCodes: []tracing.NoticeCode{}}
	for _, notice := range b.stats.AllNotices() {
		list.add(notice.Code, notice.Text)
	}
	if b.rows.others.Count > 0 || b.regions != nil && b.regions.others.Count > 0 {
		const format = "The trace has more than %d names, or %d MiB of them: the later ones share the row %s."
		list.add(tracing.NoticeDetailLost, fmt.Sprintf(format, maxNames, maxNameBytes>>20, otherNames))
	}
	return list
}
