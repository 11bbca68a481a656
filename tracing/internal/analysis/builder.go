package analysis

import (
	"fmt"
	"maps"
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

	// groupings has the rows of each kind that the options ask for. The fields below point
	// to the same sets, to save a lookup for each event, and are nil if not asked for.
	groupings                                      map[By]*rowSet
	byKernel, byRegion, byAPI, byDevice, byProcess *rowSet
	// byLine has only the filter and the room of lines. The rows are in lines.
	byLine     *rowSet
	lines      lineSet
	regionRows regionRows

	copies, waits rowSet
	sampled       rowSet // a row for each device, of its samples
	threads       threadSums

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
	// missedWaits says that a recording could not see waits, and filteredWaits that its filter was why.
	missedWaits, filteredWaits bool
	// droppedCalls says that gaps were explained without the shortest calls.
	droppedCalls bool
	// missedTransfers says that a recording's filter left out copies or memsets.
	missedTransfers bool
}

// New returns a Builder that holds no recording.
func New(o Options) *Builder {
	b := &Builder{
		options: o, limits: defaultLimits, lines: lineSet{}, groupings: map[By]*rowSet{},
		gpus: map[gpuKey]*gpu{}, domainNames: map[tracing.Domain]*symbols{},
	}
	for _, by := range o.Also {
		b.groupings[by] = new(rowSet)
	}
	b.groupings[o.By] = &rowSet{filter: o.Name}
	b.byKernel, b.byRegion, b.byAPI = b.groupings[ByKernel], b.groupings[ByRegion], b.groupings[ByAPI]
	b.byDevice, b.byProcess, b.byLine = b.groupings[ByDevice], b.groupings[ByProcess], b.groupings[ByLine]
	b.kernelNames = newSymbols(tracing.Kernel, &b.labels, b.describeKernel)
	b.runtimeNames = newSymbols(tracing.Runtime, &b.labels, b.describeCall)
	b.driverNames = newSymbols(tracing.Driver, &b.labels, b.describeCall)
	return b
}

func (b *Builder) describeKernel(mangled string, listed bool) (s symbol) {
	switch rows := b.byKernel; {
	case rows == nil:
	case !listed && rows.filter == nil:
		s.row = &rows.others // Demangling for each launch would take too long.
	default:
		s.row = rows.named(names.Demangle(mangled))
	}
	if b.byLine != nil && b.byLine.filter != nil {
		s.selected = b.byLine.filter.MatchString(names.Demangle(mangled))
	}
	return s
}

func (b *Builder) describeCall(name string, _ bool) symbol {
	s := symbol{waits: waitingCall.MatchString(name)}
	if b.byAPI != nil {
		s.row = b.byAPI.named(name)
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
	first := b.grouping(b.options.By)
	r := &Report{
		Complete:   b.stats.Lost.Complete(),
		Lost:       Lost(b.stats.Lost),
		Totals:     b.totals,
		By:         b.options.By,
		Window:     b.options.Window,
		Rows:       first.Rows,
		Lines:      first.Lines,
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
	for _, by := range b.options.Also {
		if by != r.By {
			r.Also = append(r.Also, b.grouping(by))
		}
	}
	return r
}

func (b *Builder) grouping(by By) Grouping {
	g := Grouping{By: by, Rows: b.groupings[by].sorted()}
	switch by {
	case ByLine:
		g.Lines = b.lines.sorted()
	case ByKernel:
		for i := range g.Rows {
			g.Rows[i].Kind = KindOf(g.Rows[i].Name)
		}
	}
	return g
}

// notices returns the recordings' notices, and one more if some names found no room.
func (b *Builder) notices() NoticeList {
	// The slices are not nil, so that JSON has empty lists.
	list := NoticeList{Notices: []string{}, NoticeCodes: []tracing.NoticeCode{}}
	for _, notice := range b.stats.AllNotices() {
		list.add(notice.Code, notice.Text)
	}
	overflowed := func(rows *rowSet) bool { return rows.others.Count > 0 }
	if slices.ContainsFunc(slices.Collect(maps.Values(b.groupings)), overflowed) {
		const format = "The trace has more than %d names, or %d MiB of them: the later ones share the row %s."
		list.add(tracing.NoticeDetailLost, fmt.Sprintf(format, maxNames, maxNameBytes>>20, otherNames))
	}
	return list
}
