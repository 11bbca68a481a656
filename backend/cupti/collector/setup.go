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
	shortWork = 60 * time.Millisecond
	// lockPause lets the program run between two attempts that hold its launches for that long.
	lockPause = 5 * shortWork
	// setUpTimeout is how long to wait for a moment at which the GPU's work is that short.
	setUpTimeout = 2 * time.Second
)

var errLongWork = capture.Errorf(backend.ErrBusy,
	"cupti: setting CUPTI up would hold every launch until the GPU's long work has ended: "+
		"call profiler.Open before the program launches such work, or try again when it is done")

// initialization is the state of setUp.
type initialization struct {
	mu   sync.Mutex
	done bool
	// probed is where a probe that is still going on will send its result, or nil.
	probed chan bool
	// graphs counts those that mayCapture has made. Only the goroutine that probes uses it.
	graphs int
}

// setUp makes CUPTI set itself up, once. CUPTI then waits for the GPU with all launches
// locked out, so this first looks for a moment at which that is brief.
func (l *local) setUp() error {
	s := &l.initialization
	s.mu.Lock()
	defer s.mu.Unlock()
	for timeout := time.After(setUpTimeout); !s.done; {
		isNew := s.probed == nil
		if isNew {
			s.probed = make(chan bool, 1)
			go func(result chan<- bool) { result <- l.workIsShort() }(s.probed)
		}
		select {
		case <-timeout:
			return errLongWork
		case isShort := <-s.probed:
			s.probed = nil
			if isNew && isShort {
				initializeCUPTI()
				s.done = true
			}
		}
	}
	return nil
}

// workIsShort reports whether the work that is now queued ends within shortWork. With an
// older driver it may be unable to tell, and then reports true.
func (l *local) workIsShort() bool {
	runtime.LockOSThread() // never unlocked, so that the thread ends here, and with it its current context
	if isShort, known := l.lockBriefly(); known {
		return isShort
	}
	for ordinal := 0; ; ordinal++ {
		device, err := l.DriverDevice(ordinal)
		if err != nil {
			return true
		}
		if l.waitFor(uintptr(device)) > shortWork {
			return false
		}
	}
}

// lockBriefly uses the lock that drivers from 570 on have for checkpoints. Like CUPTI, it holds the
// launches of every context until their work has ended, and spares captures. Unlike CUPTI, it can give up.
func (l *local) lockBriefly() (isShort, known bool) {
	const notReady = 600 // of CUresult
	lock, unlock := l.Driver.Proc("cuCheckpointProcessLock"), l.Driver.Proc("cuCheckpointProcessUnlock")
	if lock == 0 || unlock == 0 {
		return false, false
	}
	arguments := struct {
		timeoutMs uint32
		_         [15]uint32
	}{timeoutMs: uint32(shortWork.Milliseconds())}
	switch uint32(lock.Call(uintptr(os.Getpid()), uintptr(unsafe.Pointer(&arguments)))) {
	case 0:
		unlock.Call(uintptr(os.Getpid()), 0)
		return true, true
	case notReady:
		time.Sleep(lockPause)
		return false, true
	}
	return false, false
}

// waitFor times a wait for a device's primary context, if the program uses that. Of an older driver's
// ways to wait for all streams, only this one does not hold up launches. But it breaks any capture.
func (l *local) waitFor(device uintptr) time.Duration {
	var flags, active uint32
	known := l.succeeds("cuDevicePrimaryCtxGetState", device,
		uintptr(unsafe.Pointer(&flags)), uintptr(unsafe.Pointer(&active)))
	if !known || active == 0 {
		return 0
	}
	var context uintptr
	if !l.succeeds("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&context)), device) {
		return 0
	}
	defer l.succeeds("cuDevicePrimaryCtxRelease_v2", device)
	if !l.succeeds("cuCtxSetCurrent", context) || l.mayCapture() {
		return 0
	}
	began := time.Now()
	l.succeeds("cuCtxSynchronize")
	return time.Since(began)
}

// mayCapture reports false only if the program has never made a graph. The driver numbers a
// process's graphs from one, and tells a graph's number when it prints the graph.
func (l *local) mayCapture() bool {
	var graph uintptr
	if !l.succeeds("cuGraphCreate", uintptr(unsafe.Pointer(&graph)), 0) {
		return true
	}
	defer l.succeeds("cuGraphDestroy", graph)
	l.initialization.graphs++
	descriptor, err := unix.MemfdCreate("gpuprof", unix.MFD_CLOEXEC)
	if err != nil {
		return true
	}
	file := os.NewFile(uintptr(descriptor), "graph")
	defer func() { _ = file.Close() }()
	path := fmt.Appendf(nil, "/proc/self/fd/%d\x00", descriptor)
	l.succeeds("cuGraphDebugDotPrint", graph, uintptr(unsafe.Pointer(&path[0])), 0)
	printed, _ := io.ReadAll(file)
	return !bytes.Contains(printed, fmt.Appendf(nil, `"graph_%d"`, l.initialization.graphs))
}

// succeeds reports whether the driver has a function, and a call of it succeeds.
//
//go:uintptrescapes
func (l *local) succeeds(function string, arguments ...uintptr) bool {
	proc := l.Driver.Proc(function)
	return proc != 0 && uint32(proc.Call(arguments...)) == 0
}
