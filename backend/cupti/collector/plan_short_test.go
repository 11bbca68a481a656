//go:build cupti && linux && cgo

package collector

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestShortFormsHaveWhatIsRead(t *testing.T) {
	view, err := tables.ViewOf(tables.Version132)
	require.NoError(t, err)
	r := release.Describe(view, tables.Version132, nil)
	var missing []string
	for _, k := range r.Kinds {
		if k.Domain == k.Native || k.Domain == tracing.Marker || k.Unlaunched {
			continue
		}
		form := newBuilder(r).shortForm(k)
		assert.LessOrEqual(t, int(form.Size), wire.WholeMax, k.Name)
		for _, member := range decoder.MembersRead(view, k) {
			isMember := func(f wire.ShortField) bool { return int(f.Offset) == member.Offset }
			if !slices.ContainsFunc(form.Fields[:form.Count], isMember) {
				missing = append(missing, k.Name+"."+member.Name)
			}
		}
	}
	assert.ElementsMatch(t, []string{"overhead.objectKind", "memory2.name"}, missing)
}
