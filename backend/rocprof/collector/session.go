//go:build rocm && linux && cgo

package collector

import (
	"time"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/counters"
)

// inProcess is the capture.Collector of this process. The backend must be open.
type inProcess struct {
	// checked is the plan of the last Check, which Start reuses if it took the GPU's hardware to make.
	checked *recording
}

var theCollector inProcess

func (*rocprofBackend) Collector() capture.Collector { return &theCollector }

func (c *inProcess) Check(request capture.Request) (_ capture.View, err error) {
	if request.Trace.IsZero() && len(request.Listeners) == 0 {
		return capture.View{}, nil // the SDK must not be configured for nothing
	}
	if c.checked, err = planHere(request); err != nil {
		return capture.View{}, err
	}
	return viewOf(loaded.Release, c.checked), nil
}

func planHere(request capture.Request) (*recording, error) {
	theBackend.Lock()
	defer theBackend.Unlock()
	if loaded == nil {
		return nil, errNotOpen
	}
	return theBackend.prepare(request)
}

// Watch has nothing to do, since this vendor's records have no nodes, and its code objects are always kept.
func (*inProcess) Watch(capture.Watch) (bool, error) { return false, nil }

func (c *inProcess) Start(request capture.Request) error {
	err := c.apply(request, startCollector)
	if err != nil {
		current.Store(nil)
	}
	return err
}

func (c *inProcess) Update(request capture.Request) error { return c.apply(request, updateCollector) }

// apply gives the collector the plan of a request.
func (c *inProcess) apply(request capture.Request, give func(p *wire.Plan, setup []byte) error) (err error) {
	r := c.checked
	if !request.UsesHardware() {
		if r, err = planHere(request); err != nil {
			return err
		}
	}
	callbacks := &userCallbacks{library: loaded.Library, listeners: request.Listeners, calls: r.calls, traces: r.traces}
	if r.plan.Counters {
		if callbacks.counts, err = counters.Chooser(request.Counters.Kernel); err != nil {
			return library.InvalidCounters("%w", err)
		}
	}
	if r.plan.ThreadTrace && r.traces.Services[0].Device >= 0 && !library.HSAHasStarted() {
		// SDK 0.6 would abort, and 1.0 would trace nothing.
		return library.Unavailable("thread trace in device mode needs a running HIP: " +
			"call Open, then use the GPU, then Start")
	}
	text, err := r.setupText()
	if err != nil {
		return err
	}
	current.Store(callbacks)
	return give(r.plan, text)
}

func (*inProcess) Stop(wait time.Duration) {
	stopCollector(wait)
	current.Store(nil)
}

func (*inProcess) Spool() *spool.Ring { return ring }

func (*inProcess) NewDecoder(o capture.Observer, _ error) capture.Decoder {
	d := new(decoder.Decoder)
	d.Origins.Local, d.Observer = true, o
	return d
}
