//go:build (cupti || rocm) && linux && cgo

package origin

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #include "origin.h"
import "C"

import (
	"runtime"
	"sync"

	"github.com/gpuprof/gpuprof/tracing"
)

// These fail to compile if Go and C come to disagree.
var (
	_ [C.ORIGIN_HEAD]byte       = [headSize]byte{}
	_ [C.ORIGIN_FRAMES]byte     = [maxFrames]byte{}
	_ [C.ORIGIN_TEXT]byte       = [maxText]byte{}
	_ [C.ORIGIN_LABELS]byte     = [labelBytes]byte{}
	_ [C.ORIGIN_STACK_CUT]byte  = [StackCut]byte{}
	_ [C.ORIGIN_LABELS_CUT]byte = [LabelsCut]byte{}
	_ [C.ORIGIN_REFUSED]byte    = [Refused]byte{}
)

// MaxSize is how much room Function needs.
const MaxSize = maxSize

var prepare = sync.OnceFunc(func() {
	labelsWork = passes(checkLabels)
	C.gpuprof_go_layout = chooseLayout()
})

// Function returns gpuprof_origin, for a collector to call.
func Function() *[0]byte {
	prepare()
	return (*[0]byte)(C.gpuprof_origin)
}

// Notices says what origins lack in this process, or why they cost more.
func Notices() []tracing.Notice {
	prepare()
	if C.gpuprof_go_layout.direct {
		return nil
	}
	with := "With " + runtime.Version() + " on " + runtime.GOARCH
	notices := []tracing.Notice{{
		Code: tracing.NoticeSetup,
		Text: with + ", each launch calls into Go for its labels and stack, which costs more.",
	}}
	if !labelsWork {
		text := with + ", gpuprof cannot read labels, nor the regions of profiler.Do: update it."
		notices = append(notices, tracing.Notice{Code: tracing.NoticeDetailLost, Text: text})
	}
	return notices
}

// FallBack makes this process read origins the slow way, as if the runtime had failed the check, until undo.
// Nothing may be recording at either moment.
func FallBack() (undo func()) {
	prepare()
	direct := C.gpuprof_go_layout.direct
	C.gpuprof_go_layout.direct = false
	return func() { C.gpuprof_go_layout.direct = direct }
}
