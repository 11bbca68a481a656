package cupti

import (
	"slices"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
)

// A Context is a CUcontext of this process, which its owner must keep alive while
// anything made from it is open. From cgo, convert it with
// cupti.Context(unsafe.Pointer(ctx)).
type Context uintptr

// CurrentContext returns the context of the calling thread. Call
// runtime.LockOSThread before making one current, or the goroutine may have moved.
func CurrentContext() (Context, error) {
	l, err := loadWithDriver()
	if err != nil {
		return 0, err
	}
	var context Context
	if err := l.gpus.CallDriver("cuCtxGetCurrent", uintptr(unsafe.Pointer(&context))); err != nil {
		return 0, err
	}
	if context == 0 {
		return 0, library.Unavailable("this thread has no CUDA context: call runtime.LockOSThread, " +
			"then make one current")
	}
	return context, nil
}

func (c Context) open() (*eventAPI, error) {
	l, err := loadWithDriver()
	if err == nil && c == 0 {
		err = library.Invalid("the context is zero: pass a CUcontext, or that of CurrentContext")
	}
	return l, err
}

// SetCollectionMode chooses between counting all the time and counting each
// kernel afresh. CUPTI refuses it during kernel replay.
func (c Context) SetCollectionMode(mode EventCollectionMode) error {
	l, err := c.open()
	if err != nil {
		return err
	}
	if !slices.Contains(EventCollectionModeValues(), mode) {
		return library.Invalid("%v is not a collection mode", mode)
	}
	return check("cuptiSetEventCollectionMode", l.setEventCollectionMode(cuContext(c), mode))
}

// EnableKernelReplay lets any groups be enabled together: CUPTI runs each kernel
// as often as they need. It also sets the mode to [EventCollectionModeKernel].
func (c Context) EnableKernelReplay() error {
	l, err := c.open()
	if err != nil {
		return err
	}
	return check("cuptiEnableKernelReplayMode", l.enableKernelReplayMode(cuContext(c)))
}

// DisableKernelReplay ends kernel replay, and disables the context's groups.
func (c Context) DisableKernelReplay() error {
	l, err := c.open()
	if err != nil {
		return err
	}
	return check("cuptiDisableKernelReplayMode", l.disableKernelReplayMode(cuContext(c)))
}
