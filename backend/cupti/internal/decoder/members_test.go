package decoder

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/tracing"
)

// The decoder finds members by name, so a release that renames one would
// otherwise give zeros without a word.
func TestEveryNeutralKindHasItsMembers(t *testing.T) {
	for _, described := range tables.ABI.Releases {
		view, err := tables.ViewOf(described.Version)
		require.NoError(t, err)
		r := release.Describe(view, described.Version, nil)
		t.Run(described.Name, func(t *testing.T) {
			for _, k := range r.Kinds {
				d := newKindDecoder(r.View, k, tracing.Selection{})
				assert.LessOrEqual(t, d.size, k.Layout.Size, k.Name)
				if k.Domain == k.Native {
					continue
				}
				if k.ID == uint32(cupti.ActivityKindGraphTrace) { // it has no node, name or shape
					assert.NotContains(t,
						[]member{d.start, d.end, d.correlation, d.device, d.context, d.stream, d.graph}, member{})
					continue
				}
				if k.ID == uint32(cupti.ActivityKindDeviceGraphTrace) { // nor a launch
					assert.NotContains(t, []member{d.start, d.end, d.device, d.context, d.stream, d.graph}, member{})
					continue
				}
				needed := []member{d.start}
				if k.Launched {
					needed = append(needed, d.end, d.correlation, d.device, d.context, d.stream, d.graph, d.node)
				}
				if k.Chooser != "" {
					needed = append(needed, d.chosen)
					assert.NotEmpty(t, k.Operations, k.Name)
				}
				needed = append(needed, map[tracing.Domain][]member{
					tracing.Kernel: slices.Concat(d.grid[:], d.block[:],
						[]member{d.name, d.registers, d.staticShared, d.dynamicShared}),
					tracing.Copy: {d.bytes}, tracing.Memset: {d.bytes}, tracing.Memory: {d.bytes, d.address},
					tracing.Sync:     {d.end, d.stream},
					tracing.Overhead: {d.end, d.thread},
				}[k.Domain]...)
				assert.NotContains(t, needed, member{}, k.Name)
				assert.Len(t, d.extras, len(k.Fields), k.Name)
			}
		})
	}
}
