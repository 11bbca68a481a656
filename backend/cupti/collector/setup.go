//go:build cupti && linux && cgo

package collector

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
)

const (
	// shortWork is the longest that setting CUPTI up should hold a launch.
	shortWork = 80 * time.Millisecond
	// setUpTimeout is how long to wait for a moment at which the GPU's work is that short.
	setUpTimeout = 2 * time.Second
)

var errLongWork = capture.Errorf(backend.ErrBusy,
	"cupti: setting CUPTI up would hold every launch until the GPU's long work has ended: "+
		"call profiler.Open before the program launches such work, or try again when it is done")

// setting is the state of setUp.
type setting struct {
	mu   sync.Mutex
	done bool
	// waited is where a wait for the GPU that is still going on will send its time, or nil.
	waited chan time.Duration
	// graphs counts those that mayCapture has made. Only the goroutine that waits uses it.
	graphs int
}

// setUp makes CUPTI set itself up, once. CUPTI then waits for the GPU with all launches
// locked out, so this first looks for a moment at which that is brief.
func (l *local) setUp() error {
	s := &l.setting
	s.mu.Lock()
	defer s.mu.Unlock()
	for timeout := time.After(setUpTimeout); !s.done; {
		isNew := s.waited == nil
		if isNew {
			s.waited = make(chan time.Duration, 1)
			go l.timeWait(s.waited)
		}
		select {
		case <-timeout:
			return errLongWork
		case took := <-s.waited:
			s.waited = nil
			if isNew && took <= shortWork {
				initializeCUPTI()
				s.done = true
			}
		}
	}
	return nil
}

// timeWait sends how long it took the work that is now queued to end, or zero if it cannot tell.
func (l *local) timeWait(took chan<- time.Duration) {
	runtime.LockOSThread() // never unlocked, so that the thread ends here, and with it its current context
	var longest time.Duration
	for ordinal := 0; ; ordinal++ {
		device, err := l.DriverDevice(ordinal)
		if err != nil {
			break
		}
		longest = max(longest, l.waitFor(uintptr(device)))
	}
	took <- longest
}

// waitFor times a wait for a device's primary context, if the program uses that. Of the driver's
// ways to wait for all streams, only this one does not hold up launches. But it breaks any capture.
func (l *local) waitFor(device uintptr) time.Duration {
	var flags, active uint32
	known := l.try("cuDevicePrimaryCtxGetState", device,
		uintptr(unsafe.Pointer(&flags)), uintptr(unsafe.Pointer(&active)))
	if !known || active == 0 {
		return 0
	}
	var context uintptr
	if !l.try("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&context)), device) {
		return 0
	}
	defer l.try("cuDevicePrimaryCtxRelease_v2", device)
	if !l.try("cuCtxSetCurrent", context) || l.mayCapture() {
		return 0
	}
	began := time.Now()
	l.try("cuCtxSynchronize")
	return time.Since(began)
}

// mayCapture reports false only if the program has never made a graph. The driver numbers a
// process's graphs from one, and tells a graph's number when it prints the graph.
func (l *local) mayCapture() bool {
	var graph uintptr
	if !l.try("cuGraphCreate", uintptr(unsafe.Pointer(&graph)), 0) {
		return true
	}
	defer l.try("cuGraphDestroy", graph)
	l.setting.graphs++
	descriptor, err := unix.MemfdCreate("gpuprof", unix.MFD_CLOEXEC)
	if err != nil {
		return true
	}
	file := os.NewFile(uintptr(descriptor), "graph")
	defer func() { _ = file.Close() }()
	path := fmt.Appendf(nil, "/proc/self/fd/%d\x00", descriptor)
	l.try("cuGraphDebugDotPrint", graph, uintptr(unsafe.Pointer(&path[0])), 0)
	printed, _ := io.ReadAll(file)
	return !bytes.Contains(printed, fmt.Appendf(nil, `"graph_%d"`, l.setting.graphs))
}

// try reports whether the driver has a function, and it succeeded.
//
//go:uintptrescapes
func (l *local) try(function string, arguments ...uintptr) bool {
	proc := l.Driver.Proc(function)
	return proc != 0 && uint32(proc.Call(arguments...)) == 0
}
