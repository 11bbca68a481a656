//go:build cupti && linux && cgo

package gpuhttp

import (
	"context"
	"net/http"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/profiler"
)

// serveRequests launches a kernel for each of endless requests, which two tenants send by turns.
func serveRequests(t *testing.T) {
	device, err := cuda.Open()
	require.NoError(t, err)
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() {
		defer device.Bind()()
		empty, stream := device.LoadModule().Kernel("empty"), device.NewStream()
		defer stream.Close()
		for id := 0; t.Context().Err() == nil; id++ {
			labels := pprof.Labels("request", strconv.Itoa(id), "tenant", strconv.Itoa(id%2))
			pprof.Do(t.Context(), labels, func(context.Context) { stream.Launch(empty, 1, 1) })
			if id%50 == 0 { // the double is faster than any driver
				stream.Synchronize()
				time.Sleep(time.Millisecond)
			}
		}
	})
}

func TestAProfileWithRequestIDsFitsPyroscope(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, err := profiler.Open(profiler.Options{})
		require.NoError(t, err)
		serveRequests(t)
		for seconds := 1; ; seconds *= 2 { // until there are more requests than Pyroscope takes samples
			response := answer(&Handler{Profiler: p}, get("seconds="+strconv.Itoa(seconds)))
			require.Equal(t, http.StatusOK, response.Code)
			got, err := profile.Parse(response.Body)
			require.NoError(t, err)
			count, err := got.SampleIndexByName("kernel_count")
			require.NoError(t, err)
			kernels := map[string]int64{}
			for _, sample := range got.Sample {
				kernels[strings.Join(sample.Label["tenant"], "")] += sample.Value[count]
			}
			if kernels["0"]+kernels["1"] <= 16_000 {
				continue
			}
			assert.Less(t, len(got.Sample), 10)
			assert.InEpsilon(t, kernels["0"], kernels["1"], 0.01)
			assert.Contains(t, strings.Join(got.Comments, " "), `The label "request" was dropped`)
			return
		}
	})
}
