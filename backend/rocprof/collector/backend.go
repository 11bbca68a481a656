// Package collector is gpuprof's AMD backend. It opens rocprofiler-sdk, plans what a recording
// needs of it, and holds the C that writes the SDK's records to the spool.
//
// Recording needs Linux, cgo and the build tag rocm, but no ROCm to build. The
// list of domains and the decoder work everywhere.
package collector

import (
	"slices"
	"sync"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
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
	release *release.Release // nil until the library is loaded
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
		r = release.Describe(tables.ABI.Latest(), nil)
	}
	return r.Domains()
}

func (b *rocprofBackend) NewDecoder() capture.Decoder { return new(decoder.Decoder) }
