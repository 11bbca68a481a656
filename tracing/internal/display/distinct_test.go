package display_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

func TestALaterNameShowsHowItDiffers(t *testing.T) {
	var n display.Names
	start := "void lib::gemm<" + strings.Repeat("Tile, ", 10)
	assert.Equal(t, "gemm<Tile, Tile, Tile, Tile, …", n.Of(start+"float>(int)", 30))
	assert.Equal(t, "gemm<Tile, Tile, … …half>(int)", n.Of(start+"half>(int)", 30))
	assert.Equal(t, "gemm<Tile, Tile, Tile, Tile, …", n.Of(start+"float>(int)", 30))
}

func TestDifferentNamesStayDifferent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.SampledFrom([]string{"a::", "b::", "kernel", "<int>", "(int)", " #2", "…", "\n", `\n`, "界"})
		width := rapid.IntRange(16, 40).Draw(t, "width")
		var n display.Names
		owners := map[string]string{}
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(part, 0, 12), 0, 50).Draw(t, "names") {
			name := "a_long_beginning_" + strings.Join(parts, "")
			short := n.Of(name, width)
			if owner, taken := owners[short]; taken {
				assert.Equal(t, owner, name)
			}
			owners[short] = name
			assert.LessOrEqual(t, display.Width(short), width)
		}
	})
}
