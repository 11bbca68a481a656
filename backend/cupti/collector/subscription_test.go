//go:build cupti && linux && cgo

package collector_test

import (
	"debug/elf"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// CUPTI reads its entry for a subscriber after each callback, even if the subscription has ended meanwhile.
func TestACallbackMayOutlastItsRecording(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		markers := profiler.Config{Trace: conformance.Filter(t, "marker")}
		entered, resume := make(chan struct{}), make(chan struct{})
		rec, err := p.Start(profiler.Config{
			Calls: conformance.Filter(t, "driver:cuStreamSynchronize"),
			OnCall: func(tracing.Call) {
				close(entered)
				<-resume
			},
			StopTimeout: 100 * time.Millisecond,
		})
		require.NoError(t, err)
		var thread sync.WaitGroup
		thread.Go(func() {
			own := q.newQueue()
			defer own.Close()
			own.Synchronize()
			assert.NoError(t, own.Err())
		})
		<-entered
		_, err = rec.Stop()
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		for range 50 { // more subscriptions than the collector keeps
			conformance.Record(t, p, markers, func() {})
		}
		conformance.Record(t, p, markers, func() {
			close(resume)
			thread.Wait()
		})
		assert.Len(t, record(t, p, "", q.Capture(2)).In(tracing.Kernel), 2)
	})
}

// The guards of subscribing and unsubscribing do nothing in a release that lacks these imports.
func TestEachCUPTIImportsWhatTheGuardsDivert(t *testing.T) {
	releases := slices.DeleteFunc(sdktest.Releases(t), func(sdk sdktest.SDK) bool { return sdk.Lib == "" })
	if len(releases) == 0 {
		sdktest.Skip(t, "no release of CUPTI is installed")
	}
	for _, sdk := range releases {
		library, err := elf.Open(gputest.CUPTIPath(t, sdk))
		require.NoError(t, err)
		symbols, err := library.ImportedSymbols()
		require.NoError(t, err)
		require.NoError(t, library.Close())
		var names []string
		for _, symbol := range symbols {
			names = append(names, symbol.Name)
		}
		assert.Subset(t, names, []string{"free", "pthread_getspecific"}, sdk.Release)
	}
}
