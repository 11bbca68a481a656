package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

func descriptionOf(p *profile.Profile) string { return "gen/abi/" + p.Name + ".abi" }

func checkedIn(t *testing.T, p *profile.Profile) *description.Description {
	t.Helper()
	d, err := description.Parse(descriptionOf(p), []byte(readFile(t, "../"+descriptionOf(p))))
	require.NoError(t, err)
	return d
}

func TestRegeneratingLeavesNoDiff(t *testing.T) {
	for name, p := range profiles {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t, p)
			writeFile(t, c.path(descriptionOf(p)), string(checkedIn(t, p).Marshal()))
			assert.Empty(t, c.mustEmit())

			generated := 0
			for name, text := range c.snapshot() {
				if strings.HasPrefix(name, "backend/") || strings.HasPrefix(name, "gen/") {
					generated++
					// Not assert.Equal, whose diff of these files would be huge.
					assert.True(t, text == readFile(t, "../"+name), `%s is out of date: run "go generate ./..."`, name)
				}
			}
			assert.Greater(t, generated, len(p.Topics))
		})
	}
}
