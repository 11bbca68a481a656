// Package threadtrace checks the settings of AMD's thread trace before the
// vendor's library sees them. That library cuts some values short and ignores
// others silently, and even a call that it refuses changes its state.
package threadtrace

import (
	"cmp"
	"math/bits"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gpuprof/gpuprof/tracing"
)

// Service is one checked entry of the settings, with its defaults filled in.
// The library's own defaults differ between releases, so pass it every value.
type Service struct {
	// Device is an Ordinal, or -1 in dispatch mode.
	Device                           int
	ComputeUnit, SIMD, CounterPeriod int
	ShaderEngines                    uint64
	BufferSize                       int64
	// Counters have their SIMDMask filled in.
	Counters     []tracing.ThreadTraceCounter
	SerializeAll bool
}

// Plan is a checked set of settings. The zero Plan traces nothing.
type Plan struct {
	// Services has one in dispatch mode, or one for each device.
	Services []Service
	// Kernel and Choose pick the dispatches. Either is nil if it was not given.
	Kernel func(symbol string) bool
	Choose func(tracing.Dispatch) bool
}

// cached keeps the answers for a bounded number of symbols: choosing demangles,
// and a Plan is asked at every launch.
func cached(choose func(symbol string) bool) func(string) bool {
	const mostSymbols = 1 << 14
	var answers sync.Map
	var count atomic.Int64
	return func(symbol string) bool {
		if chosen, ok := answers.Load(symbol); ok {
			return chosen.(bool)
		}
		chosen := choose(symbol)
		if count.Add(1) <= mostSymbols {
			answers.Store(symbol, chosen)
		}
		return chosen
	}
}

// SameHardware reports whether both plans have the same services, in any order
// and whatever chooses their dispatches. The order of a service's counters
// matters, since the trace knows them only by position.
func (p Plan) SameHardware(other Plan) bool {
	// The services of one plan differ at least in their Device.
	byDevice := func(a, b Service) int { return cmp.Compare(a.Device, b.Device) }
	sorted := func(plan Plan) []Service { return slices.SortedFunc(slices.Values(plan.Services), byDevice) }
	return reflect.DeepEqual(sorted(p), sorted(other))
}

// Of 64 possible engines, aqlprofile sets a page of the buffer aside for each
// that is not traced. It divides the rest evenly, in whole pages.
const (
	possibleEngines = 64
	pageSize        = 4096
)

// Filled reports whether that many bytes from one engine fill its share of the buffer. It errs towards
// true in two ways. A share counts as full once the data reaches its last page, or its second half if it
// has only one page. And every engine in the mask is taken to have a share, even one that the chip lacks.
func (s Service) Filled(bytes int) bool {
	engines := int64(max(bits.OnesCount64(s.ShaderEngines), 1))
	share := max(s.BufferSize-(possibleEngines-engines)*pageSize, 0) / engines &^ (pageSize - 1)
	return int64(bytes) >= share-min(pageSize, share/2)
}
