package stacks

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// The places of a sample's values. Those of PC samples and of counters follow.
const (
	kernelTime = iota
	kernelCount
	copyTime
	copyCount
	copyBytes
	memsetTime
	memsetCount
	gpuTime
	lost
)

// The frames at the root of every sample, for a profile that is not all that it seems.
const (
	estimateRoot   = "[ESTIMATE: scaled up from short windows]"
	incompleteRoot = "[INCOMPLETE: records were lost]"
	partialRoot    = "[PARTIAL: lacks what was allocated before the first request]"
)

// cutMarks splits a stack into its own frames, and the frames at its root that say what the profile lacks.
func cutMarks(stack []*profile.Location) (own, marks []*profile.Location) {
	n := len(stack)
	for n > 0 && (nameOf(stack[n-1]) == incompleteRoot || nameOf(stack[n-1]) == partialRoot) {
		n--
	}
	return stack[:n], stack[n:]
}

// noWork keeps an empty profile from passing for an idle GPU.
const noWork = "No GPU work was recorded, but the GPU may have been busy: " +
	"a recording lacks work that was launched before it, such as a kernel that hangs."

// seeLost follows the comment about a profile's losses.
const seeLost = " (see -sample_index=lost)"

var sampleTypes = [...][2]string{
	kernelTime: {"kernel_time", "nanoseconds"}, kernelCount: {"kernel_count", "count"},
	copyTime: {"copy_time", "nanoseconds"}, copyCount: {"copy_count", "count"}, copyBytes: {"copy_bytes", "bytes"},
	memsetTime: {"memset_time", "nanoseconds"}, memsetCount: {"memset_count", "count"},
	gpuTime: {"gpu_time", "nanoseconds"}, lost: {"lost", "count"},
}

func valueType(i int) *profile.ValueType {
	return &profile.ValueType{Type: sampleTypes[i][0], Unit: sampleTypes[i][1]}
}

// Encode writes the totals as a gzipped pprof profile. It does not change s.
func (s *Sum) Encode(w io.Writer, h tracing.Header, stats tracing.Stats) error {
	return finish(w, s.build(stats.Lost), h, stats, seeLost)
}

// Times yields the frames of each sample, innermost first, and the nanoseconds of its kernels, copies or
// memsets. Equal frames are the same pointer.
func (s *Sum) Times() iter.Seq2[[]*profile.Location, int64] {
	return func(yield func([]*profile.Location, int64) bool) {
		b := newBuilder(new(profile.Profile), &s.tables)
		for i := range s.rows {
			if r := &s.rows[i]; r.time > 0 && r.kind != idle && !yield(b.path(r.key), r.time) {
				return
			}
		}
	}
}

// build makes the profile, for finish.
func (s *Sum) build(loss tracing.Loss) *profile.Profile {
	p := &profile.Profile{
		DefaultSampleType: sampleTypes[kernelTime][0], PeriodType: valueType(gpuTime), Period: 1,
		Comments: append(s.counters.comments(s.kernels()), s.samples.comments()...),
	}
	s.addNotices(p)
	for i := range sampleTypes {
		p.SampleType = append(p.SampleType, valueType(i))
	}
	p.SampleType = s.counters.appendTypes(s.samples.appendTypes(p.SampleType))
	s.idle.addType(p)
	b := newBuilder(p, &s.tables)
	spread := s.newSpread()
	for i := range s.rows {
		r := &s.rows[i]
		values := s.counters.appendValues(s.samples.appendValues(r.values(), r), r)
		values = s.idle.appendValue(values, r)
		sample := &profile.Sample{Location: b.path(r.key), Value: values, Label: b.tags(r.key)}
		p.Sample = append(p.Sample, sample)
		for _, part := range spread.times(r) {
			b.moveTime(sample, part)
		}
	}
	b.addLoss(loss)
	if len(s.rows) == 0 {
		p.Comments = append(p.Comments, noWork)
	}
	return p
}

// finish adds a recording's times, losses and notices to a profile, and writes it. The meaning ends
// the comment about losses.
func finish(w io.Writer, p *profile.Profile, h tracing.Header, stats tracing.Stats, meaning string) error {
	p.DurationNanos = int64(stats.Duration)
	if !h.Wall.IsZero() {
		p.TimeNanos = h.Wall.UnixNano()
	}
	if !stats.Lost.Complete() {
		p.Comments = slices.Insert(p.Comments, 0, names.Loss(stats.Lost)+meaning)
		// A flame graph shows no comments. The frame's name is fixed, so that profiles merge.
		addRoot(p, incompleteRoot)
	}
	for _, notice := range stats.Notices {
		if text := names.Escape(names.Cut(notice, maxTextBytes)); !slices.Contains(p.Comments, text) {
			p.Comments = append(p.Comments, text)
		}
	}
	if err := p.Write(w); err != nil {
		return fmt.Errorf("pprof: write: %w", err)
	}
	return nil
}

func marshal(p *profile.Profile) []byte {
	var file bytes.Buffer
	_ = p.Write(&file) // only the writer could fail
	return file.Bytes()
}

func (r *row) values() []int64 {
	v := make([]int64, len(sampleTypes))
	v[gpuTime] = r.time
	switch r.kind {
	case kernels:
		v[kernelTime], v[kernelCount] = r.time, r.count
	case copies:
		v[copyTime], v[copyCount], v[copyBytes] = r.time, r.count, r.bytes
	case memsets:
		v[memsetTime], v[memsetCount] = r.time, r.count
	}
	return v
}

// moveTime gives part of a kernel's time to one of its lines.
func (b *builder) moveTime(kernel *profile.Sample, part share) {
	line := &profile.Sample{
		Location: slices.Clone(kernel.Location), Value: make([]int64, len(kernel.Value)), Label: kernel.Label,
	}
	line.Location[0] = b.placed(part.place)
	for _, i := range []int{kernelTime, gpuTime} {
		line.Value[i] = part.amount
		kernel.Value[i] -= part.amount
	}
	b.profile.Sample = append(b.profile.Sample, line)
}

// addLoss adds samples that count what was lost. They take no time, so the default view leaves them out.
func (b *builder) addLoss(l tracing.Loss) {
	add := func(name string, n uint64) {
		if n > 0 {
			v := make([]int64, len(b.profile.SampleType))
			v[lost] = int64(n)
			b.profile.Sample = append(b.profile.Sample, &profile.Sample{
				Location: []*profile.Location{b.named(name, "")}, Value: v,
			})
		}
	}
	add("[lost] dropped", l.Dropped)
	add("[lost] untimed", l.Untimed)
	if l.Unknown {
		add("[lost] an unknown number", 1)
	}
}

func addRoot(p *profile.Profile, name string) {
	root := addFrame(p, name)
	for _, sample := range p.Sample {
		sample.Location = append(sample.Location, root)
	}
}

func (s *Sum) kernels() (n uint64) {
	for i := range s.rows {
		if r := &s.rows[i]; r.kind == kernels {
			n += uint64(r.count)
		}
	}
	return n
}

func (s *Sum) addNotices(p *profile.Profile) {
	for _, notice := range s.Notices() {
		p.Comments = append(p.Comments, notice.Text)
	}
}

// Notices says what detail was given up to stay within the bounds of memory.
func (s *Sum) Notices() []tracing.Notice {
	var stackless, nameless int64
	for i := range s.rows {
		r := &s.rows[i]
		if r.origin.stack == noRoom {
			stackless += r.count
		}
		if r.leaf == noRoom {
			nameless += r.count
		}
	}
	notices := s.keys.notices()
	folded := func(n int64, what, fate string) {
		const format = "Too many different %s to keep apart: %d of the %s %s. Totals are exact."
		if n > 0 {
			notices = append(notices, detailLost(fmt.Sprintf(format, what, n, s.what, fate)))
		}
	}
	folded(s.untagged, "hosts and ranks", "are counted without theirs")
	folded(stackless, "stacks and regions", "are counted under "+otherStack)
	folded(nameless, "names", "are counted as "+otherName)
	if s.shortened {
		notices = append(notices, detailLost("Some names, stacks, regions or labels were too long, and were cut."))
	}
	return notices
}

func detailLost(text string) tracing.Notice {
	return tracing.Notice{Code: tracing.NoticeDetailLost, Text: text}
}
