//go:build (cupti || rocm) && linux && cgo

package origin

// #include "origin.h"
import "C"

import (
	"context"
	"reflect"
	"runtime"
	"runtime/pprof"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/region"
)

// The slow way, which knows no layout: runtime.Callers and pprof.ForLabels. Go has
// no public way to the running goroutine's labels, but promises to keep this one.
//
//go:linkname currentLabels runtime/pprof.runtime_getProfLabel
func currentLabels() unsafe.Pointer

var (
	labelsWork bool
	labelsType reflect.Type // what currentLabels points to
)

func eachLabel(visit func(key, value string) bool) {
	if labels := currentLabels(); labels != nil && labelsType != nil {
		pprof.ForLabels(region.Labelled(reflect.NewAt(labelsType, labels).Interface()), visit)
	}
}

// checkLabels confirms that a goroutine holds the very value that its context does.
func checkLabels() bool {
	ctx := pprof.WithLabels(context.Background(), pprof.Labels("key", "value"))
	pprof.SetGoroutineLabels(ctx)
	value := reflect.ValueOf(region.LabelsOf(ctx))
	if value.Kind() != reflect.Pointer || value.UnsafePointer() != currentLabels() {
		return false
	}
	labelsType = value.Type().Elem()
	return true
}

//export gpuprofOriginInGo
func gpuprofOriginInGo(buffer unsafe.Pointer, stack C.bool) C.uint32_t {
	var pcs []uintptr
	if stack {
		const own = 2 // this function and Callers
		pcs = make([]uintptr, maxFrames+1)
		pcs = pcs[:runtime.Callers(own, pcs)]
	} else if currentLabels() == nil {
		return 0
	}
	return C.uint32_t(len(Append(unsafe.Slice((*byte)(buffer), maxSize)[:0], pcs, eachLabel)))
}
