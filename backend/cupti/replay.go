package cupti

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
)

// A ReplaySubscription reports the progress of kernel replay until it is closed.
type ReplaySubscription struct {
	library  *eventAPI
	progress func(kernel string, replays int)
	panicked atomic.Pointer[error]
}

// replay holds the one subscription that CUPTI allows a process.
var replay struct {
	sync.Mutex // held to change current, never to call it
	current    atomic.Pointer[ReplaySubscription]
}

// SubscribeKernelReplay has progress called after each run of a replayed kernel,
// with the kernel's mangled name and its runs so far. The call is made from inside
// CUPTI, so it should be short and make no CUDA call. If it panics, it is not called
// again, and Close returns the panic as an error.
//
// A process has one subscription at a time: a second gives backend.ErrBusy.
func SubscribeKernelReplay(progress func(kernel string, replays int)) (*ReplaySubscription, error) {
	l, err := loadWithDriver()
	if err != nil {
		return nil, err
	}
	if progress == nil {
		return nil, library.Invalid("the progress function is nil")
	}
	replay.Lock()
	defer replay.Unlock()
	s := &ReplaySubscription{library: l, progress: progress}
	if !replay.current.CompareAndSwap(nil, s) {
		return nil, capture.Errorf(backend.ErrBusy, "cupti: kernel replay has a subscription already: close it first")
	}
	if err := l.subscribeReplay(true); err != nil {
		replay.current.Store(nil)
		return nil, err
	}
	return s, nil
}

// Close ends the subscription, without waiting for a call that is under way.
// Closing again does nothing.
func (s *ReplaySubscription) Close() error {
	replay.Lock()
	defer replay.Unlock()
	if s == nil || !replay.current.CompareAndSwap(s, nil) {
		return nil
	}
	err := s.library.subscribeReplay(false)
	if panicked := s.panicked.Load(); panicked != nil {
		return errors.Join(*panicked, err)
	}
	return err
}
