package sdktest

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/abi"
)

func TestProgram(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil {
		Skip(t, "gcc is not installed")
	}
	check := func(value int64, f abi.Field) ([]string, error) {
		var p Program
		p.Printf("typedef enum { A, B } e; typedef struct { int32_t n; uint8_t low : 1, high : 2; } s;")
		p.Enum("e", []abi.Value{{Name: "A", Value: value}})
		p.Layout(abi.Layout{Name: "s", Size: 8, Fields: []abi.Field{f}})
		return p.Run(t, t.TempDir())
	}
	high := abi.Field{Name: "high", Offset: 4, Size: 1, BitOffset: 1, Bits: 2}
	missing, err := check(0, high)
	require.NoError(t, err)
	assert.Equal(t, []string{"B"}, missing)

	_, err = check(1, high)
	assert.ErrorContains(t, err, "A == 1")
	_, err = check(0, abi.Field{Name: "n", Offset: 4, Size: 4, Kind: abi.Int})
	assert.ErrorContains(t, err, "offsetof(s, n) == 4")
	_, err = check(0, abi.Field{Name: "n", Size: 4, Kind: abi.Uint})
	assert.ErrorContains(t, err, "-1 > 0")
	high.BitOffset = 0
	_, err = check(0, high)
	assert.ErrorContains(t, err, "s.high is misplaced")
}
