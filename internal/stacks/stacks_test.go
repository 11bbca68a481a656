package stacks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

func kernel(name string, duration int64, o *tracing.Origin) tracing.Event {
	return tracing.Event{Domain: tracing.Kernel, Name: name, Start: 10, End: 10 + duration, Origin: o}
}

// from returns an origin with one frame, and labels given as keys and values.
func from(function string, labels ...string) *tracing.Origin {
	o := &tracing.Origin{Stack: []tracing.Frame{{Function: function, File: "/src/main.go", Line: 7}}}
	for pair := range slices.Chunk(labels, 2) {
		o.Labels = append(o.Labels, tracing.Label{Key: pair[0], Value: pair[1]})
	}
	return o
}

func add(s *Sum, events ...tracing.Event) *Sum {
	s.Add(&tracing.Batch{Events: events})
	return s
}

func encode(t require.TestingT, s *Sum, stats tracing.Stats) []byte {
	var file bytes.Buffer
	require.NoError(t, s.Encode(&file, tracing.Header{Wall: time.Unix(1_767_225_600, 0)}, stats))
	return file.Bytes()
}

// parse also checks that the profile is valid.
func parse(t require.TestingT, s *Sum, stats tracing.Stats) *profile.Profile {
	p, err := profile.ParseData(encode(t, s, stats))
	require.NoError(t, err)
	return p
}

// lines spells out the samples that have a value of one type, from the root.
func lines(p *profile.Profile, value int) (all []string) {
	for _, sample := range p.Sample {
		var path []string
		for _, l := range slices.Backward(sample.Location) {
			path = append(path, l.Line[0].Function.Name)
		}
		if sample.Value[value] != 0 {
			all = append(all, fmt.Sprint(strings.Join(path, "; "), " ", sample.Label, " ", sample.Value[value]))
		}
	}
	return all
}

func served() *Sum {
	replay, capture := from("main.replay", "request", "7", "phase", "run", "user", ""), from("main.build", "phase",
		"warm", "model", "m", "user", "u")
	replay.Stack = append(replay.Stack, tracing.Frame{Function: "main.main", File: "/src/main.go", Line: 3})
	replay.Regions, capture.Regions = []string{"serve", "decode<1> (x)"}, []string{"attention"}
	node := kernel("_Z5saxpyifPfS_", 300, replay)
	node.Capture = capture
	return add(New(), node, node, kernel("plain", 50, nil),
		tracing.Event{Domain: tracing.Runtime, End: 999, Origin: replay},
		tracing.Event{
			Domain: tracing.Copy, Operation: tracing.HostToDevice, End: 20, Bytes: 4096, Origin: from("main.load"),
		},
		tracing.Event{Domain: tracing.Memset, End: 5, Bytes: 8})
}

func TestSamples(t *testing.T) {
	p := parse(t, served(), tracing.Stats{
		Duration: time.Second, Lost: tracing.Loss{Late: 1}, Notices: []string{"Slow.\n"},
	})
	const node = "main.main; main.replay; [region] serve; [region] decode<1> (x); [graph captured at]; main.build; " +
		"[region] attention; " +
		"saxpy(int, float, float*, float*) map[model:[m] phase:[run] request:[7]] "
	const copied = "main.load; host_to_device map[] "
	for value, want := range [len(sampleTypes)][]string{
		kernelTime: {node + "600", "plain map[] 50"}, kernelCount: {node + "2", "plain map[] 1"},
		copyTime: {copied + "20"}, copyCount: {copied + "1"}, copyBytes: {copied + "4096"},
		memsetTime: {"memset map[] 5"}, memsetCount: {"memset map[] 1"},
		gpuTime: {node + "600", "plain map[] 50", copied + "20", "memset map[] 5"},
	} {
		assert.Equal(t, want, lines(p, value), sampleTypes[value][0])
	}
	assert.Equal(t, []int64{1_767_225_600e9, 1e9}, []int64{p.TimeNanos, p.DurationNanos})
	assert.Equal(t, []string{`Slow.\n`}, p.Comments)
}

func TestTotalsAreTheReportsWhateverIsFolded(t *testing.T) {
	origins := rapid.Make[*tracing.Origin]()
	rapid.Check(t, func(t *rapid.T) {
		some := rapid.SampledFrom(rapid.SliceOfN(origins, 1, 8).Draw(t, "origins"))
		text := rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 2), func(b []byte) string { return string(b) })
		batch := tracing.Batch{Events: rapid.SliceOf(rapid.Custom(func(t *rapid.T) tracing.Event {
			return tracing.Event{
				Domain: rapid.SampledFrom([]tracing.Domain{tracing.Kernel, tracing.Copy, tracing.Memset,
					tracing.Sync}).Draw(t, "domain"),
				Name: text.Draw(t, "name"), Operation: tracing.Operation(text.Draw(t, "operation")),
				End: rapid.Int64Range(-5, 1<<55).Draw(t, "end"), Bytes: rapid.Uint64Max(1<<40).Draw(t, "bytes"),
				Origin: some.Draw(t, "origin"), Capture: some.Draw(t, "capture"),
			}
		})).Draw(t, "events")}
		size := rapid.IntRange(0, 2000)
		s := &Sum{
			room: limits{
				labelled: size.Draw(t, "labelled"), unlabelled: size.Draw(t, "unlabelled"),
				tableBytes: size.Draw(t, "table"),
			},
		}
		s.Add(&batch)

		p := parse(t, s, tracing.Stats{Lost: tracing.Loss{Dropped: 3}})
		var got [len(sampleTypes)]int64
		for _, sample := range p.Sample {
			for i, v := range sample.Value {
				got[i] += v
			}
		}
		r := reportOf(t, batch.Events)
		require.Equal(t, [...]int64{
			r.KernelTime, r.Kernels, r.CopyTime, r.Copies, r.CopyBytes,
			r.MemsetTime, r.Memsets, r.KernelTime + r.CopyTime + r.MemsetTime, 3,
		}, got)
		dump := p.String()
		require.True(t, utf8.ValidString(dump) && !strings.ContainsFunc(dump, func(r rune) bool {
			return r != '\n' && unicode.IsControl(r)
		}))
	})
}

func TestStacksFoldFirstThenNames(t *testing.T) {
	s := &Sum{room: limits{unlabelled: 2 * minWeight, tableBytes: 3 * entryOverhead}}
	add(s,
		kernel("a", 2, from("f")), kernel("a", 4, from("g")),
		kernel("b", 8, from("h")), kernel("c", 16, from("f")), kernel("d", 32, from("f")), kernel("a", 128, from("g")))
	p := parse(t, s, tracing.Stats{})
	assert.Equal(t, []string{
		"f; a map[] 2", "g; a map[] 132", "(other); b map[] 8", "(other); c map[] 16",
		"(other); (other names) map[] 32",
	}, lines(p, kernelTime))
	assert.Regexp(t, `regions to keep apart: 3 .*names to keep apart: 1 `, strings.Join(p.Comments, " "))
}

func TestNothingGrowsOnceFull(t *testing.T) {
	s := &Sum{room: limits{labelled: 100 * minWeight, unlabelled: 100 * minWeight, tableBytes: 16 << 10}}
	sizes := func() []int {
		for i := range 2000 {
			id := fmt.Sprint(len(s.rows), i)
			o := from(id, "request", id)
			o.Regions = []string{id}
			add(s, kernel(id, 1, o))
		}
		return []int{len(s.rows), s.frames.bytes, s.stacks.bytes, s.regions.bytes, s.labels.bytes, s.leaves.bytes}
	}
	assert.Equal(t, sizes(), sizes())
}

func TestOversizedInputIsCut(t *testing.T) {
	huge := strings.Repeat("é", 1<<20)
	o := &tracing.Origin{
		Stack: slices.Repeat([]tracing.Frame{{Function: huge}}, 5000), Regions: slices.Repeat([]string{huge}, 5000),
		Labels: slices.Repeat([]tracing.Label{{Key: huge, Value: huge}}, 5000),
	}
	p := parse(t, add(New(), kernel(huge, 1, o)), tracing.Stats{})
	assert.Len(t, p.Sample[0].Location, 1+maxListBytes/maxTextBytes+maxParts)
	assert.Less(t, len(p.String()), 256<<10)
	assert.Contains(t, p.Comments[0], "were cut")
}

func TestAnyOriginsThatAreEqualShareARow(t *testing.T) {
	workload := tracetest.Workload{Launches: 5000, Threads: 2, Kernels: 10, Frames: 5}
	shared, copied := New(), New()
	for _, b := range workload.Batches() {
		shared.Add(&b)
		for _, e := range b.Events {
			e.Name, e.Origin = strings.Clone(e.Name), &tracing.Origin{
				Stack: slices.Clone(e.Origin.Stack), Regions: e.Origin.Regions, Labels: slices.Clone(e.Origin.Labels),
			}
			add(copied, e)
		}
	}
	assert.Len(t, shared.rows, 20)
	assert.Equal(t, encode(t, shared, tracing.Stats{}), encode(t, copied, tracing.Stats{}))
}

func TestACloneGoesItsOwnWay(t *testing.T) {
	s := add(New(), kernel("a", 1, from("f")), kernel("b", 2, from("g")), kernel("c", 4, from("h")))
	clone := s.Clone()
	var group sync.WaitGroup
	group.Go(func() { add(s, kernel("a", 8, from("f")), kernel("x", 16, from("y"))) })
	add(clone, kernel("b", 32, from("g")), kernel("v", 64, from("w")))
	assert.Equal(t, []string{"f; a map[] 1", "g; b map[] 34", "h; c map[] 4", "w; v map[] 64"},
		lines(parse(t, clone, tracing.Stats{}), kernelTime))
	group.Wait()
	assert.Equal(t, []string{"f; a map[] 9", "g; b map[] 2", "h; c map[] 4", "y; x map[] 16"},
		lines(parse(t, s, tracing.Stats{}), kernelTime))
}

func TestAnEmptyProfileDoesNotPassForAnIdleGPU(t *testing.T) {
	assert.Equal(t, []string{noWork}, parse(t, New(), tracing.Stats{}).Comments)
	assert.Empty(t, parse(t, add(New(), kernel("gemm", 1, nil)), tracing.Stats{}).Comments)

	var encoded bytes.Buffer
	require.NoError(t, NewEstimate().Encode(&encoded, tracing.Header{}, tracing.Stats{}, Coverage{}))
	estimate, err := profile.Parse(&encoded)
	require.NoError(t, err)
	assert.Contains(t, estimate.Comments, noWork)
}

func TestAWriteErrorIsReturned(t *testing.T) {
	r, w := io.Pipe()
	failure := errors.New("disk full")
	require.NoError(t, r.CloseWithError(failure))
	assert.ErrorIs(t, served().Encode(w, tracing.Header{}, tracing.Stats{}), failure)
}

// reportTotals is the "totals" of a report in JSON.
type reportTotals struct {
	Kernels, Copies, Memsets int64
	KernelTime               int64 `json:"kernel_ns"`
	CopyTime                 int64 `json:"copy_ns"`
	MemsetTime               int64 `json:"memset_ns"`
	CopyBytes                int64 `json:"copy_bytes"`
	PCSamples                struct {
		Samples   int64
		NotIssued int64 `json:"not_issued"`
	} `json:"pc_samples"`
}

// WriteReport writes a report in JSON. Package report imports this one, so only an external test can set it.
var WriteReport func(io.Writer, tracing.Reader) error

// reportOf adds up events with package report, which a profile must agree with.
func reportOf(t require.TestingT, events []tracing.Event) reportTotals {
	var text bytes.Buffer
	require.NoError(t, WriteReport(&text, tracetest.NewReader(tracing.Header{}, events)))
	var r struct{ Totals reportTotals }
	require.NoError(t, json.Unmarshal(text.Bytes(), &r))
	return r.Totals
}
