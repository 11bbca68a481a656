//go:build cupti && linux && cgo

package collector

// #include "collector.h"
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
)

var listeners decoder.Listeners

// choosing picks the kernels that get counters.
var choosing atomic.Pointer[func(symbol string) bool]

//export gpuprofCuptiChoose
func gpuprofCuptiChoose(symbol *C.char) C.bool {
	choose := choosing.Load()
	return C.bool(choose != nil && (*choose)(C.GoString(symbol)))
}

//export gpuprofCuptiListen
func gpuprofCuptiListen(raw *C.struct_call, text *C.char) {
	listeners.Notify((*wire.Call)(unsafe.Pointer(raw)), C.GoString(text))
}
