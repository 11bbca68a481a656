//go:build cupti && linux && cgo

package main

import (
	"context"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
)

func TestProfileShowsLayersUnderDecode(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, err := profiler.Open(profiler.Options{WatchCaptures: true})
		require.NoError(t, err)
		m, err := loadModel(t.Context())
		require.NoError(t, err)
		server := httptest.NewServer(routes(p, m))
		defer server.Close()
		var load sync.WaitGroup
		defer load.Wait()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		load.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				assert.NoError(t, send(server.Client(), server.URL+requests[i%len(requests)]))
			}
		})

		response, err := server.Client().Get(server.URL + "/debug/pprof/gpu?seconds=0.5")
		require.NoError(t, err)
		got, err := profile.Parse(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		var stacks string
		for _, sample := range got.Sample {
			for _, location := range sample.Location {
				for _, line := range location.Line {
					stacks += line.Function.Name + " "
				}
			}
			stacks += append(sample.Label["route"], "")[0] + "\n"
		}
		assert.Regexp(t, `spin .*layer3.*decode.*/generate`, stacks)
		assert.Regexp(t, `saxpy .*layer0.*prefill.*/embed`, stacks)
	})
}
