package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/internal/kinds"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
)

// Builder adds up one recording. Its memory is bounded but for the number of processes,
// devices and recorded intervals.
type Builder struct {
	options Options
	header  tracing.Header
	// from and to are the window, on the recording's clock.
	from, to int64
	quota    quota.Counter
	sweep    sweepLine
	totals   Totals

	// groupings has the rows of each kind that the options ask for. The fields below point
	// to the same sets, to save a lookup for each event, and are nil if not asked for.
	groupings                                                          map[By]*rowSet
	byKernel, byLaunch, byCaller, byRegion, byAPI, byDevice, byProcess *rowSet
	// byLine has only the filter and the room of lines. The rows are in lines.
	byLine     *rowSet
	lines      lineSet
	regionRows regionRows
	launchRows map[launchKey]*Row
	callers    callerTable

	copies  rowSet
	sampled rowSet // a row for each device, of its samples
	threads threadSums

	unfinished unfinishedList

	// blocks has the GPUs' memory that is in use, and sawMemory says that any changed.
	blocks    heap.Table
	sawMemory bool
	memory    memorySums
	// byLabel is nil unless the rows are by a label.
	byLabel *labelRows

	labels      []label
	kernelNames *symbols
	// The tables of the other domains.
	runtimeNames, driverNames *symbols
	domainNames               map[tracing.Domain]*symbols

	processes      map[uint32]*process
	described      map[ordinal]tracing.Device
	devices        map[ordinal]*device
	gpus           map[gpuKey]*gpu
	duplicates     map[processKey]int // how many have been numbered
	unknownDevices int                // likewise
	lastProcess    *process
	lastDevice     *device

	vendors []tracing.Vendor

	// Close sets these: the span of the recording, and its losses and notices.
	whole coverage.Span
	stats tracing.Stats
}

// New begins the recording that has the given header.
func New(h tracing.Header, o Options) *Builder {
	b := &Builder{
		options: o, header: h, from: math.MinInt64, to: math.MaxInt64,
		lines: lineSet{}, groupings: map[By]*rowSet{},
		domainNames: map[tracing.Domain]*symbols{},
		processes:   map[uint32]*process{}, duplicates: map[processKey]int{},
		described: map[ordinal]tracing.Device{}, devices: map[ordinal]*device{}, gpus: map[gpuKey]*gpu{},
	}
	b.regionRows.depth = cmp.Or(o.Depth, math.MaxInt)
	b.threads.byThread = map[tracing.Thread]*ThreadWork{}
	b.sweep = sweepLine{
		limits: defaultLimits, labels: &b.labels, horizon: math.MinInt64, watermark: math.MinInt64,
		version: 1, queueWaits: map[firstWork]int64{}, onIdle: o.OnIdle,
	}
	room := math.MaxInt64 - max(h.Start, 0)
	if o.From > 0 {
		b.from = h.Start + min(int64(o.From), room)
	}
	if o.To > 0 {
		b.to = h.Start + min(int64(o.To), room)
	}
	for _, by := range o.Also {
		b.groupings[by] = new(rowSet)
	}
	b.groupings[o.By] = &rowSet{filter: o.Name}
	if key, ok := o.By.LabelKey(); ok {
		b.byLabel = &labelRows{key: key, rows: b.groupings[o.By]}
	}
	b.memory.curve.OnChange, b.memory.curve.OnExit = b.changeMemory, b.noteHeldAtExit
	b.memory.allocators.OnRelease = b.releaseGrowth
	b.memory.heldAtExit = map[uint32]int64{}
	b.byKernel, b.byRegion, b.byAPI = b.groupings[ByKernel], b.groupings[ByRegion], b.groupings[ByAPI]
	b.byDevice, b.byProcess, b.byLine = b.groupings[ByDevice], b.groupings[ByProcess], b.groupings[ByLine]
	b.byCaller, b.byLaunch, b.launchRows = b.groupings[ByCaller], b.groupings[ByLaunch], map[launchKey]*Row{}
	b.callers = newCallerTable()
	b.labels = make([]label, tooManyCallers+1) // The first stand for no label.
	b.kernelNames = newSymbols(tracing.Kernel, &b.labels, b.describeKernel)
	b.sweep.repetition.unlisted = b.kernelNames.other
	b.runtimeNames = newSymbols(tracing.Runtime, &b.labels, b.describeCall)
	b.driverNames = newSymbols(tracing.Driver, &b.labels, b.describeCall)
	return b
}

func (b *Builder) describeKernel(mangled string, listed bool) (s symbol) {
	s.collective = listed && kinds.IsCollective(mangled)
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
	s := symbol{waits: waitingCall.MatchString(name), launchesMany: launchesMany(name)}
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

// Report returns the sums. It is for after Close.
func (b *Builder) Report() *Report {
	first := b.grouping(b.options.By)
	r := &Report{
		Complete:   b.stats.Lost.Complete(),
		Lost:       Lost(b.stats.Lost),
		Totals:     b.totals,
		By:         b.options.By,
		Window:     b.options.Window,
		Depth:      b.options.Depth,
		Rows:       first.Rows,
		Lines:      first.Lines,
		Copies:     b.copies.sorted(),
		NoOrigin:   b.threads.sorted(),
		Devices:    b.busyDevices(),
		Gaps:       b.sweep.gaps.finished(b.labels, b.header.Start),
		Idle:       b.idle(),
		Sync:       b.sync(),
		Steps:      b.steps(),
		Unfinished: b.unfinishedWork(),
		Sampled:    sampledDevices(&b.sampled),
		NoticeList: b.notices(),

		hasOrigins: b.threads.hasOrigins,
	}
	b.addMemory(r)
	r.Diagnosis = b.diagnose(r.Steps)
	if b.sweep.droppedCalls {
		r.add(tracing.NoticeDetailLost,
			"Too many calls came ahead of their GPU work: the shortest are missing from what the host did in gaps.")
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
	case ByCaller:
		for i := range g.Rows {
			g.Rows[i].Location = new(*cmp.Or(g.Rows[i].Location, new(Location))) // Each row has one of its own.
		}
	case ByKernel, ByLaunch:
		for i := range g.Rows {
			g.Rows[i].Kind = kinds.Of(g.Rows[i].Name)
		}
	}
	return g
}

// notices returns the recording's notices, and one more if some names found no room.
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
	if b.unfinished.overflowed {
		list.add(tracing.NoticeDetailLost, "More streams have work that did not finish than are listed.")
	}
	return list
}
