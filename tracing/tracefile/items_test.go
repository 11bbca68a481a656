package tracefile_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// itemSample returns a batch that uses every field that format 1.1 added. It is
// what testdata/v1.1.gpuprof holds, so neither may ever change.
func itemSample() tracing.Batch {
	return tracing.Batch{
		Processes: []tracing.Process{{ID: 7}},
		Devices:   []tracing.Device{{Process: 7, Ordinal: 1}},
		CodeObjects: []tracing.CodeObject{
			{
				Process: 7, Device: 1, ID: 3, URI: "file:///app#offset=4096", Base: 0x7f00_0000_0000, Size: 8192,
				Delta: -4096, Data: []byte("\x7fELF"),
			},
			{Process: 7, Device: 1, ID: 4},
		},
		ThreadTraces: []tracing.ThreadTraceData{
			{
				Process: 7, Dispatch: tracing.Dispatch{Kernel: "_Z1fv", Device: 1, ID: 5}, Correlation: 9, Engine: 2,
				MaybeTruncated: true, Data: make([]byte, 8192),
			},
			{Process: 7, Dispatch: tracing.Dispatch{Device: 1}, Data: []byte("waves")},
		},
		Watermark: 500,
		Lost:      tracing.Loss{Dropped: 1},
	}
}

func encodeItems(t tracetest.T, b tracing.Batch) []byte {
	return tracetest.Encode(t, tracing.Header{}, tracing.Stats{Lost: b.Lost}, b)
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestFormat1_1StillOpens(t *testing.T) {
	file, err := os.ReadFile("testdata/v1.1.gpuprof")
	require.NoError(t, err)
	got, want := tracetest.Read(t, bytes.NewReader(file)), itemSample()
	assert.Equal(t, want.CodeObjects, got.CodeObjects)
	assert.Equal(t, want.ThreadTraces, got.ThreadTraces)
}

func TestAnyItemRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code, trace := rapid.Make[tracing.CodeObject]().Draw(t,
			"code"), rapid.Make[tracing.ThreadTraceData]().Draw(t, "trace")
		code.Data, trace.Data = append([]byte(nil), code.Data...), append([]byte(nil), trace.Data...)
		state := tracing.Batch{Watermark: 5, Lost: tracing.Loss{Untimed: 1}}
		first, second, both := state, state, state
		first.CodeObjects, second.ThreadTraces = []tracing.CodeObject{code}, []tracing.ThreadTraceData{trace}
		both.CodeObjects, both.ThreadTraces = first.CodeObjects, second.ThreadTraces

		got, _, err := readAll(t, tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, both, second))
		require.Equal(t, io.EOF, err)
		require.Equal(t, []tracing.Batch{state, first, second, second}, got)
	})
}

func TestLargeItemsAreSplit(t *testing.T) {
	skipLarge(t)
	b := itemSample()
	b.CodeObjects[0].Data = noise(1 << 20)
	b.ThreadTraces[0].Data = slices.Concat(noise(17<<20), make([]byte, 3<<20+1))
	b.ThreadTraces[1].Dispatch.Kernel = strings.Repeat("k", 1<<20+1)
	got := tracetest.Read(t, bytes.NewReader(encodeItems(t, b)))
	assert.True(t, bytes.Equal(b.CodeObjects[0].Data, got.CodeObjects[0].Data))
	assert.True(t, bytes.Equal(b.ThreadTraces[0].Data, got.ThreadTraces[0].Data))
	assert.True(t, strings.HasSuffix(got.ThreadTraces[1].Dispatch.Kernel, "k…"))
	assert.Contains(t, strings.Join(got.Stats.Notices, ""), "too long")
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestItemsTakeBoundedMemory(t *testing.T) {
	skipLarge(t)
	b := tracing.Batch{ThreadTraces: []tracing.ThreadTraceData{{Data: noise(64 << 20)}}}
	w, err := tracefile.NewWriter(io.Discard, tracing.Header{})
	require.NoError(t, err)
	assert.Less(t, allocated(func() { require.NoError(t, w.Write(&b)) }), uint64(16<<20))

	cut := encodeItems(t, b)[:3<<19]
	assert.Less(t, allocated(func() {
		_, _, err := readAll(t, cut)
		require.ErrorIs(t, err, tracefile.ErrIncomplete)
	}), uint64(16<<20))
}

func TestACutKeepsTheWholeItemsBeforeIt(t *testing.T) {
	want := itemSample()
	file := encodeItems(t, want)
	var counts []int
	for size := range len(file) {
		if _, err := tracefile.NewReader(bytes.NewReader(file[:size])); err != nil {
			continue
		}
		got := tracetest.ReadPartial(t, bytes.NewReader(file[:size]))
		require.ErrorIs(t, got.Incomplete, tracefile.ErrIncomplete)
		require.False(t, got.Stats.Lost.Complete())
		for i, c := range got.CodeObjects {
			require.Equal(t, want.CodeObjects[i], c)
		}
		for i, trace := range got.ThreadTraces {
			require.Equal(t, want.ThreadTraces[i], trace)
		}
		counts = append(counts, len(got.CodeObjects)+len(got.ThreadTraces))
	}
	assert.Equal(t, []int{0, 1, 2, 3, 4}, slices.Compact(counts))
}
