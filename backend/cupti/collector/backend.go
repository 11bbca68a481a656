// Package collector is gpuprof's NVIDIA backend. It plans a recording, and has the C
// that carries the plan out, in this process or as part of the agent.
//
// Recording needs Linux, cgo and the build tag cupti, but no CUDA toolkit. The
// list of domains and the decoder work everywhere.
package collector

import (
	"sync"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// Backend returns the NVIDIA backend. A process has one, as it has one CUPTI.
func Backend() backend.Backend { return &theBackend }

var theBackend = cuptiBackend{info: backend.Info{Vendor: tracing.CUDA}}

type cuptiBackend struct {
	capture.Seal

	mu      sync.Mutex
	info    backend.Info
	release *release.Release // nil until Open has succeeded
}

func (b *cuptiBackend) Info() backend.Info {
	b.mu.Lock()
	defer b.mu.Unlock()
	info := b.info
	info.Notices = append([]string(nil), info.Notices...)
	return info
}

func (b *cuptiBackend) Domains() []tracing.DomainInfo {
	b.mu.Lock()
	r := b.release
	b.mu.Unlock()
	if r == nil {
		r = release.Latest()
	}
	return r.Domains()
}

func (b *cuptiBackend) NewDecoder() capture.Decoder { return decoder.New(new(decoder.History)) }
