//go:build rocm && linux && cgo

package library

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// BetaVariable must be true, or the SDK says that PC sampling is not implemented.
const BetaVariable = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED"

// AllowPCSampling sets BetaVariable unless the user has, and returns its value.
func AllowPCSampling() string { return loader.DefaultEnv(BetaVariable, "1") }

// The names by which users know the methods and the units.
var (
	MethodNames = map[rocprof.PCSamplingMethod]string{
		rocprof.PCSamplingMethodStochastic: "stochastic", rocprof.PCSamplingMethodHostTrap: "host_trap",
	}
	UnitNames = map[rocprof.PCSamplingUnit]string{
		rocprof.PCSamplingUnitCycles:       "cycles",
		rocprof.PCSamplingUnitTime:         "µs",
		rocprof.PCSamplingUnitInstructions: "instructions",
	}
)

// The SDK's structs for the samples of each method.
const (
	HostTrapStruct   = "rocprofiler_pc_sampling_record_host_trap_v0_t"
	StochasticStruct = "rocprofiler_pc_sampling_record_stochastic_v0_t"
)

// Offer is one way in which a GPU can be sampled at the moment.
type Offer struct {
	Method      rocprof.PCSamplingMethod
	Unit        rocprof.PCSamplingUnit
	least, most uint64
	powerOfTwo  bool
}

// Offers returns the ways to sample a GPU, the best first. It returns an error if there is none.
func (l *Library) Offers(g GPU) (offers []Offer, err error) {
	if err := l.CheckAccess(true); err != nil {
		return nil, err
	}
	AllowPCSampling()
	entries, err := l.list(wire.Query{Subject: wire.ListMethods, Argument: g.Agent})
	if err != nil {
		return nil, err
	}
	const call, flagPowerOfTwo = "rocprofiler_query_pc_sampling_agent_configurations", 1
	layout, _ := l.Release.View.Struct("rocprofiler_pc_sampling_configuration_t")
	_, hasStochastic := l.Release.View.Struct(StochasticStruct)
	for _, e := range entries {
		get := func(name string) uint64 { return e.number(l.Release.View, layout, name) }
		o := Offer{
			Method:     rocprof.PCSamplingMethod(get("method")),
			Unit:       rocprof.PCSamplingUnit(get("unit")),
			least:      max(get("min_interval"), 1),
			most:       get("max_interval"),
			powerOfTwo: get("flags")&flagPowerOfTwo != 0,
		}
		if MethodNames[o.Method] != "" && UnitNames[o.Unit] != "" && o.least <= o.most &&
			(hasStochastic || o.Method == rocprof.PCSamplingMethodHostTrap) {
			offers = append(offers, o)
		}
	}
	if len(offers) == 0 {
		return nil, SDKError(call, rocprof.StatusErrorNotAvailable)
	}
	units := []rocprof.PCSamplingUnit{
		rocprof.PCSamplingUnitCycles, rocprof.PCSamplingUnitTime, rocprof.PCSamplingUnitInstructions,
	}
	slices.SortFunc(offers, func(a, b Offer) int {
		return cmp.Or(cmp.Compare(a.Method, b.Method), slices.Index(units, a.Unit)-slices.Index(units, b.Unit))
	})
	return offers, nil
}

// Interval returns the offered interval that is nearest to 2^period cycles. An instruction counts as a cycle.
func (o Offer) Interval(period int, megahertz uint32) uint64 {
	wanted := math.Ldexp(1, period)
	if o.Unit == rocprof.PCSamplingUnitTime {
		wanted /= float64(cmp.Or(megahertz, 1000))
	}
	least, most := float64(o.least), float64(o.most)
	if o.powerOfTwo {
		wanted = math.Exp2(math.Round(math.Log2(wanted)))
		least = math.Exp2(math.Ceil(math.Log2(least)))
		most = math.Exp2(math.Floor(math.Log2(most)))
	}
	return uint64(min(max(math.Round(wanted), least), most))
}
