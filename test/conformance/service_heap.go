package conformance

import (
	"context"
	"io"
	"sync"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler/gpuhttp"
)

const mebibyte = 1 << 20

// difference is what go tool pprof -base shows.
func difference(t *testing.T, after, before *profile.Profile) *profile.Profile {
	before = before.Copy()
	before.Scale(-1)
	p, err := profile.Merge([]*profile.Profile{after, before})
	require.NoError(t, err)
	return p
}

func (s suite) deviceBytes(t *testing.T) (bytes int64) {
	require.NoError(t, s.WriteHeapProfile(io.Discard)) // this waits for the latest records
	stats, err := s.HeapStats()
	require.NoError(t, err)
	require.True(t, stats.Lost.Complete(), "%+v", stats.Lost)
	for _, use := range stats.InUse {
		if use.Kind == "device" {
			bytes += use.Bytes
		}
	}
	return bytes
}

// leak has requests on several threads reuse each other's addresses, and each leak a little.
func (s suite) leak(t *testing.T) {
	const threads, requests = 4, 25
	url, q := serve(t, &gpuhttp.Handler{Profiler: s.Profiler})+"profile=heap", s.queue(t)
	launchAndWait(q, 1) // the first launch may load a module
	before, bytesBefore := getProfile(t, url), s.deviceBytes(t)

	var mu sync.Mutex
	var leaked []uint64
	var line string
	s.spread(t, threads, func(q Queue) {
		for range requests {
			asTenant(t.Context(), "acme", func(context.Context) {
				scratch := q.Alloc(8 * mebibyte)
				launchAndWait(q, 1)
				q.Free(scratch)
				at := nextLine()
				address := q.Alloc(mebibyte)
				mu.Lock()
				defer mu.Unlock()
				leaked, line = append(leaked, address), at
			})
		}
	})

	grown := difference(t, getProfile(t, url), before)
	inUse := ranked(t, grown, "inuse_space")
	require.NotEmpty(t, inUse)
	top := inUse[0]
	assert.Equal(t, []int64{threads * requests, threads * requests * mebibyte, threads * requests,
		threads * requests * mebibyte}, top.Value)
	assert.Contains(t, top.lines(), line)
	assert.Equal(t, "device memory", top.leaf())
	assert.Equal(t, []string{"acme"}, top.Label["tenant"])
	assert.EqualValues(t, threads*requests*8*mebibyte, ranked(t, grown, "alloc_space")[0].value)
	if !s.Real { // a real runtime may keep memory of its own
		assert.Len(t, inUse, 1)
		assert.Equal(t, top.value, s.deviceBytes(t)-bytesBefore)
	}

	for _, address := range leaked {
		q.Free(address)
	}
	for _, e := range ranked(t, getProfile(t, url), "inuse_space") {
		assert.NotContains(t, e.lines(), line)
	}
	assert.Empty(t, getProfile(t, url+"&seconds=0.01").Sample, "nothing changes meanwhile")
}

func (s suite) leakInOwnPool(t *testing.T) {
	url, q := serve(t, &gpuhttp.Handler{Profiler: s.Profiler})+"profile=heap", s.queue(t)
	slab := q.Alloc(16 * mebibyte)
	defer q.Free(slab)
	before := getProfile(t, url)
	var line string
	asTenant(t.Context(), "acme", func(ctx context.Context) {
		for i := range uint64(5) {
			line = nextLine()
			s.NoteAlloc(ctx, slab+i*mebibyte, mebibyte)
		}
	})
	s.NoteFree(slab)
	s.NoteFree(slab + 1) // no block begins there

	inUse := ranked(t, difference(t, getProfile(t, url), before), "inuse_space")
	require.Len(t, inUse, 2)
	assert.Equal(t, []int64{5, 5 * mebibyte, 4, 4 * mebibyte}, inUse[0].Value)
	assert.Equal(t, "pooled memory", inUse[0].leaf())
	assert.Equal(t, line, inUse[0].lines()[1])
	assert.Equal(t, []string{"acme"}, inUse[0].Label["tenant"])
	assert.EqualValues(t, -4*mebibyte, inUse[1].value, "the pool has that much less to spare")
	for i := range uint64(5) {
		s.NoteFree(slab + i*mebibyte)
	}
}
