//go:build cupti && linux && cgo

package cupti

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestShortFormsHaveWhatIsRead(t *testing.T) {
	view, err := viewOf(version132)
	require.NoError(t, err)
	r := describe(view, version132, nil)
	var missing []string
	for _, k := range r.kinds {
		if k.domain == k.native || k.domain == tracing.Marker || k.unlaunched {
			continue
		}
		form := r.shortForm(k)
		assert.LessOrEqual(t, int(form.size), wholeMax, k.name)
		for _, member := range newKindDecoder(view, k, tracing.Selection{}).read {
			if !slices.ContainsFunc(form.fields[:form.count],
				func(f shortField) bool { return int(f.offset) == member.Offset }) {
				missing = append(missing, k.name+"."+member.Name)
			}
		}
	}
	assert.ElementsMatch(t, []string{"overhead.objectKind", "memory2.name"}, missing)
}
