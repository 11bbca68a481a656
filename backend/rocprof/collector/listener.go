//go:build rocm && linux && cgo

package collector

// #include "collector.h"
import "C"

import (
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
)

//export gpuprofRocprofListen
func gpuprofRocprofListen(raw *C.struct_roc_call, text *C.char) {
	if s := current.Load(); s != nil {
		var c decoder.Call
		c.Read(unsafe.Slice((*byte)(unsafe.Pointer(raw)), decoder.CallSize))
		s.hear(&c, C.GoString(text))
	}
}

//export gpuprofRocprofChoose
func gpuprofRocprofChoose(kernel *C.char, agent, dispatch C.uint64_t) C.bool {
	s := current.Load()
	return C.bool(s != nil && s.choose(C.GoString(kernel), uint64(agent), uint64(dispatch)))
}
