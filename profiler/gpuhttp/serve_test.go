//go:build cupti && linux && cgo

package gpuhttp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// keepBusy launches kernels until the test ends.
func keepBusy(t *testing.T) {
	device, err := cuda.Open()
	require.NoError(t, err)
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() {
		defer device.Bind()()
		spin, stream := device.LoadModule().Kernel("spin"), device.NewStream()
		defer stream.Close()
		for t.Context().Err() == nil {
			stream.Launch(spin, 1, 1, uint64(time.Millisecond))
			stream.Synchronize()
		}
		assert.NoError(t, device.Err())
	})
}

// stalled is a client that reads nothing until it is told to.
type stalled struct {
	*httptest.ResponseRecorder
	began    func()
	resume   chan struct{}
	deadline time.Time
}

func (s *stalled) Write(p []byte) (int, error) {
	s.began()
	<-s.resume
	return s.ResponseRecorder.Write(p)
}

func (s *stalled) SetWriteDeadline(t time.Time) error {
	s.deadline = t
	return nil
}

// exclusive is a recording that must be the only one.
var exclusive = profiler.Config{Output: io.Discard, PCSampling: &tracing.PCSampling{}}

type fixture struct {
	*Handler
	server *httptest.Server
}

func TestServe(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, err := profiler.Open(profiler.Options{})
		require.NoError(t, err)
		keepBusy(t)
		f := fixture{Handler: &Handler{Profiler: p}}
		f.server = httptest.NewUnstartedServer(f.Handler)
		f.server.Config.WriteTimeout = 50 * time.Millisecond // less than any recording here
		f.server.Start()
		defer f.server.Close()
		t.Run("GoToolPprof", f.goToolPprof)
		t.Run("Timelines", f.timelines)
		t.Run("Refusals", f.refusals)
		t.Run("BesideOtherRecordings", f.besideOtherRecordings)
		t.Run("Cancel", f.cancel)
		t.Run("Abort", f.abort)
		t.Run("StalledClient", f.stalledClient)
	})
}

func (f fixture) fetch(t *testing.T, query string) []byte {
	response, err := f.server.Client().Get(f.server.URL + "?" + query)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return body
}

func (f fixture) waitUntilFree(t *testing.T) {
	// A recording with PC sampling can start only once all others have ended.
	require.Eventually(t, func() bool {
		rec, err := f.Profiler.Start(exclusive)
		if err == nil {
			_, err = rec.Stop()
		}
		return err == nil
	}, time.Minute, 5*time.Millisecond)
}

func (f fixture) goToolPprof(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: the tool may have to be built")
	}
	run := func(query string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "go", "tool", "pprof", "-top", f.server.URL+"?"+query)
		cmd.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	output, err := run("seconds=0.2")
	require.NoError(t, err, output)
	assert.Regexp(t, `(?s)Type: kernel_time.*100%.*spin.*gpuhttp\.keepBusy`, output)
	output, err = run("profile=idle&seconds=0.2")
	require.NoError(t, err, output)
	assert.Regexp(t, `(?s)Type: idle_time.*\[idle\] the host had waited for the GPU`, output)
	assert.Contains(t, output, "gpuhttp.keepBusy")
	output, err = run("seconds=1000")
	require.Error(t, err)
	assert.Contains(t, output, "at most 300 seconds")
}

func (f fixture) timelines(t *testing.T) {
	trace := tracetest.Read(t, bytes.NewReader(f.fetch(t, "seconds=0.2&format=gpuprof&trace=sync,kernel&stacks=false")))
	assert.NotEmpty(t, trace.In(tracing.Sync))
	require.NotEmpty(t, trace.In(tracing.Kernel))
	if origin := trace.In(tracing.Kernel)[0].Origin; origin != nil {
		assert.Empty(t, origin.Stack)
	}

	packets := f.fetch(t, "seconds=0.2&format=perfetto")
	assert.Contains(t, string(packets), "spin")
	for len(packets) > 0 {
		field, _, n := protowire.ConsumeField(packets)
		require.EqualValues(t, 1, field)
		packets = packets[n:]
	}
}

func (f fixture) refusals(t *testing.T) {
	assertRefused(t, answer(f.Handler, get("trace=marker")), http.StatusBadRequest, "selects none")
	assertRefused(t, answer(f.Handler, get("trace=copy:sideways&format=perfetto")), http.StatusBadRequest, "sideways")
	rec, err := f.Profiler.Start(exclusive)
	require.NoError(t, err)
	assertRefused(t, answer(&Handler{}, get("")), http.StatusConflict, "recording already")
	_, err = rec.Stop()
	require.NoError(t, err)

	serving.Add(maxServing)
	defer serving.Add(-maxServing)
	assertRefused(t, answer(f.Handler, get("")), http.StatusTooManyRequests, "being served already")
}

func (f fixture) besideOtherRecordings(t *testing.T) {
	flight, err := f.Profiler.StartFlightRecorder(profiler.Config{}, profiler.Window{})
	require.NoError(t, err)
	totals, err := f.Profiler.StartAggregate(profiler.Config{})
	require.NoError(t, err)
	var scrapes sync.WaitGroup
	for range 2 {
		scrapes.Go(func() {
			response := answer(f.Handler, get("seconds=0.2"))
			assert.Equal(t, http.StatusOK, response.Code)
			p, err := profile.Parse(response.Body)
			if assert.NoError(t, err) {
				assert.NotEmpty(t, p.Sample)
				assert.Empty(t, p.Comments)
			}
		})
	}
	scrapes.Wait()
	for _, stop := range []func() (profiler.Stats, error){flight.Stop, totals.Stop} {
		stats, err := stop()
		require.NoError(t, err)
		assert.True(t, stats.Lost.Complete(), "%+v", stats)
		assert.Positive(t, stats.Domains[tracing.Kernel].Events)
	}
}

func (f fixture) cancel(t *testing.T) {
	response, err := f.server.Client().Get(f.server.URL + "?seconds=300&format=perfetto")
	require.NoError(t, err)
	_, err = f.Profiler.Start(exclusive)
	require.ErrorIs(t, err, profiler.ErrBusy)
	require.NoError(t, response.Body.Close())
	f.waitUntilFree(t)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assertRefused(t, answer(f.Handler, get("seconds=300").WithContext(ctx)),
		http.StatusServiceUnavailable, "request ended")
	assert.Equal(t, http.StatusOK, answer(f.Handler, get("seconds=0.001")).Code)
}

func (f fixture) abort(t *testing.T) {
	for _, format := range []string{formatGpuprof, formatPerfetto} {
		ctx, cancel := context.WithCancel(t.Context())
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			f.ServeHTTP(w, r.WithContext(ctx))
		}))
		response, err := server.Client().Get(server.URL + "?seconds=300&format=" + format)
		require.NoError(t, err)
		cancel()
		_, err = io.ReadAll(response.Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, format)
		server.Close()
	}
}

func (f fixture) stalledClient(t *testing.T) {
	writing := make(chan struct{})
	w := &stalled{
		ResponseRecorder: httptest.NewRecorder(), began: sync.OnceFunc(func() { close(writing) }),
		resume: make(chan struct{}),
	}
	var serving sync.WaitGroup
	serving.Go(func() { f.ServeHTTP(w, get("seconds=0.2&format=gpuprof")) })
	<-writing
	f.waitUntilFree(t)
	close(w.resume)
	serving.Wait()
	assert.False(t, w.deadline.IsZero(), "a server without a WriteTimeout would wait for ever")
	assert.True(t, tracetest.Read(t, w.Body).Stats.Lost.Complete())
}

func TestWithoutAGPU(t *testing.T) {
	if !gputest.InChild(t, append(gputest.DoubleEnv(t, gputest.CUPTI132), "DOUBLE_CUINIT_RESULT=100")...) {
		return
	}
	if _, err := profiler.Open(profiler.Options{ListOnly: true}); err == nil {
		t.Skip("skipped: another vendor has a GPU")
	}
	assertRefused(t, answer(&Handler{}, get("")), http.StatusServiceUnavailable, "cuInit")
}
