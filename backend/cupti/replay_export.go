//go:build cupti && linux && cgo

package cupti

// void gpuprofCuptiReplayed(char *, int, void *);
import "C"

import (
	"fmt"
	"runtime/debug"
	"unsafe"
)

//export gpuprofCuptiReplayed
func gpuprofCuptiReplayed(kernel *C.char, replays C.int, _ unsafe.Pointer) {
	if s := replay.current.Load(); s != nil {
		s.report(C.GoString(kernel), int(replays))
	}
}

// report has C frames below it, which a panic must not unwind.
func (s *ReplaySubscription) report(kernel string, replays int) {
	defer func() {
		if value := recover(); value != nil {
			err := fmt.Errorf("cupti: the kernel replay callback panicked: %v\n%s", value, debug.Stack())
			s.panicked.CompareAndSwap(nil, &err)
		}
	}()
	if s.panicked.Load() == nil {
		s.progress(kernel, replays)
	}
}

func (l *eventAPI) subscribeReplay(on bool) error {
	var callback kernelReplayUpdateFunc
	if on {
		callback = kernelReplayUpdateFunc(C.gpuprofCuptiReplayed)
	}
	return check("cuptiKernelReplaySubscribeUpdate", l.kernelReplaySubscribeUpdate(callback, nil))
}
