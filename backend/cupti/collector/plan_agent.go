//go:build cupti && linux && cgo

package collector

import (
	"regexp"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
)

// waitingCall matches the driver's calls that return only when the GPU has caught up.
// Those of the runtime go through them.
var waitingCall = regexp.MustCompile(`^cu((Ctx|Stream|Event)Synchronize|Memcpy(|DtoH|AtoH|2D|2DUnaligned|3D))$`)

// addAgent adds what is needed in a process that can end at any moment.
func (b builder) addAgent() {
	b.onResource(wire.DoReady, cupti.ResourceCallbackCuInitFinished)
	for c, actions := range b.driverCalls() {
		*actions |= when(waitingCall.MatchString(string(c.Native.Operation)), wire.DoFlush)
	}
}

// addDeferred marks the callbacks that stay on between an agent's recordings.
func (b builder) addDeferred(onRequest bool) {
	b.addHistory()
	b.onResource(wire.DoReady, cupti.ResourceCallbackCuInitFinished)
	if onRequest {
		b.onDriverCall(wire.DoResume, cupti.DriverCallbackCuProfilerStart)
		b.onDriverCall(wire.DoPause, cupti.DriverCallbackCuProfilerStop)
	}
}
