// Package rocprof is gpuprof's AMD backend, and holds rocprofiler-sdk's enums as
// Go types. Each enum's String gives the C spelling.
//
// Recording needs Linux, cgo and the build tag rocm, but no ROCm to build. The
// enums, the list of domains and the decoder work everywhere.
package rocprof

import (
	"slices"
	"sync"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/tables"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// Backend returns the AMD backend. A process has one, as it has one SDK.
func Backend() backend.Backend { return &theBackend }

var theBackend = rocprofBackend{info: backend.Info{
	Vendor: tracing.ROCm,
	Gaps:   []tracing.Domain{tracing.Memset, tracing.Sync, tracing.Graph, tracing.Overhead},
}}

type rocprofBackend struct {
	capture.Seal

	mu      sync.Mutex
	info    backend.Info
	release *release // nil until the library is loaded
}

func (b *rocprofBackend) Info() backend.Info {
	b.mu.Lock()
	defer b.mu.Unlock()
	info := b.info
	info.Gaps, info.Notices = slices.Clone(info.Gaps), slices.Clone(info.Notices)
	return info
}

func (b *rocprofBackend) Domains() []tracing.DomainInfo {
	b.mu.Lock()
	r := b.release
	b.mu.Unlock()
	if r == nil {
		r = describe(tables.ABI.Latest(), nil)
	}
	return r.domains()
}

func (b *rocprofBackend) NewDecoder() capture.Decoder { return new(decoder) }
