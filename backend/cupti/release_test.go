package cupti

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/tracing"
)

func eachRelease(t *testing.T, test func(*testing.T, *release)) {
	for _, described := range tables.ABI.Releases {
		view, err := viewOf(described.Version)
		require.NoError(t, err)
		t.Run(described.Name, func(t *testing.T) { test(t, describe(view, described.Version, nil)) })
	}
}

func TestWhichCallsLaunch(t *testing.T) {
	want := map[tracing.Operation]tracing.Domain{
		"cuLaunchKernel": tracing.Kernel, "cuLaunchKernelEx": tracing.Kernel,
		"cuLaunchCooperativeKernel": tracing.Kernel,
		"cudaLaunchKernel":          tracing.Kernel, "cudaLaunchKernelExC": tracing.Kernel,
		"cuLaunchGridAsync": tracing.Kernel,
		"cuGraphLaunch":     tracing.Graph, "cudaGraphLaunch": tracing.Graph,
		"cuMemcpyHtoDAsync": tracing.Copy, "cudaMemcpyToSymbol": tracing.Copy, "cuMemsetD32": tracing.Memset,
		"cuLaunchHostFunc": "", "cudaLaunchHostFunc": "", "cuGraphAddMemcpyNode": "", "cudaMalloc": "",
	}
	eachRelease(t, func(t *testing.T, r *release) {
		got := map[tracing.Operation]tracing.Domain{}
		for _, c := range slices.Concat(r.callbacks[CallbackDomainDriverAPI], r.callbacks[CallbackDomainRuntimeAPI]) {
			assert.NotRegexp(t, `_v\d|_pt`, c.neutral.Operation)
			if domain, ok := want[c.neutral.Operation]; ok {
				assert.Equal(t, domain, c.launches, "every variant of %s", c.neutral.Operation)
				got[c.neutral.Operation] = c.launches
			}
		}
		assert.Equal(t, want, got)
	})
}

// The decoder finds members by name, so a release that renames one would
// otherwise give zeros without a word.
func TestEveryNeutralKindHasItsMembers(t *testing.T) {
	eachRelease(t, func(t *testing.T, r *release) {
		found := 0
		for _, k := range r.kinds {
			d := newKindDecoder(r.view, k, tracing.Selection{})
			assert.LessOrEqual(t, d.size, k.layout.Size, k.name)
			if k.domain == k.native {
				continue
			}
			found++
			if k.id == uint32(ActivityKindGraphTrace) { // it has no node, name or shape
				assert.NotContains(t,
					[]member{d.start, d.end, d.correlation, d.device, d.context, d.stream, d.graph}, member{})
				continue
			}
			if k.id == uint32(ActivityKindDeviceGraphTrace) { // nor a launch
				assert.NotContains(t, []member{d.start, d.end, d.device, d.context, d.stream, d.graph}, member{})
				continue
			}
			needed := []member{d.start}
			if k.launched {
				needed = append(needed, d.end, d.correlation, d.device, d.context, d.stream, d.graph, d.node)
			}
			if k.chooser != "" {
				needed = append(needed, d.chosen)
				assert.NotEmpty(t, k.operations, k.name)
			}
			needed = append(needed, map[tracing.Domain][]member{
				tracing.Kernel: slices.Concat(d.grid[:], d.block[:],
					[]member{d.name, d.registers, d.staticShared, d.dynamicShared}),
				tracing.Copy: {d.bytes}, tracing.Memset: {d.bytes}, tracing.Memory: {d.bytes, d.address},
				tracing.Sync:     {d.end, d.stream},
				tracing.Overhead: {d.end, d.thread},
			}[k.domain]...)
			assert.NotContains(t, needed, member{}, k.name)
			assert.Len(t, d.extras, len(k.fields), k.name)
		}
		if r.view.Release.Name < "12.8" {
			found++ // device_graph_trace came later
		}
		assert.Equal(t, len(kindRules), found)
	})
}

func TestEveryDomainCanBePlanned(t *testing.T) {
	latest := tables.ABI.Latest()
	r := describe(latest, latest.Release.Version, nil)
	nothing, err := r.plan(tracing.Selection{}, tracing.Selection{}, false)
	require.NoError(t, err)
	listed := map[tracing.Domain]bool{}
	for _, d := range r.domains() {
		listed[d.Domain] = true
		s, err := r.resolve(tracing.Filter{}.With(d.Domain))
		require.NoError(t, err)
		p, err := r.plan(s, tracing.Selection{}, false)
		require.NoError(t, err)
		assert.True(t, *p != *nothing, "%s asks the collector for nothing", d.Domain)
		if p, err = r.plan(tracing.Selection{}, s, false); d.Callback {
			require.NoError(t, err)
			assert.True(t, *p != *nothing, "%s has no callbacks", d.Domain)
		} else {
			assert.Error(t, err)
		}
	}
	for _, k := range latest.Kinds() {
		assert.Equal(t, !slices.Contains(kindsOfNVTX, k.Name), listed[native(k.Name)], k.Name)
	}
}
