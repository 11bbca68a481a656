package gputest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// CubinSource is what the line tables call testdata/cubins/stalls.cu.
const CubinSource = "/src/stalls.cu"

// Cubin returns "lines" or "bare": that file for sm_90, with line tables or without.
func Cubin(t testing.TB, name string) []byte {
	image, err := sources.ReadFile("testdata/cubins/" + name + ".cubin")
	require.NoError(t, err)
	return image
}

// CubinLine returns the number of the line that ends in the given comment.
func CubinLine(t testing.TB, comment string) int {
	source, err := sources.ReadFile("testdata/cubins/stalls.cu")
	require.NoError(t, err)
	i := slices.IndexFunc(strings.Split(string(source), "\n"), func(line string) bool {
		return strings.HasSuffix(line, "// "+comment)
	})
	require.NotEqual(t, -1, i, comment)
	return i + 1
}
