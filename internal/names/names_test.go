package names_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/names"
)

func TestDemangle(t *testing.T) {
	assert.Equal(t, "saxpy(int, float, float*, float*)", names.Demangle("_Z5saxpyifPfS_"))
	assert.Equal(t, "void ns::scale<4>(float*)", names.Demangle("_ZN2ns5scaleILi4EEEvPf"))
	for _, name := range []string{"", "saxpy", "i", "_Z", "_Z99short", "triton_poi_fused_0",
		"_Z1f" + strings.Repeat("P", 1<<20) + "i"} {
		assert.True(t, name == names.Demangle(name), "%.20s", name)
	}
}

func TestDemangleLeavesASymbolThatWouldExplode(t *testing.T) {
	// Each parameter is a pair of the one before it.
	doubling := func(n int) string {
		symbol := "_Z1f1pIiiE"
		for i := range int64(n) {
			previous := "S" + strings.ToUpper(strconv.FormatInt(i, 36)) + "_"
			symbol += "S_I" + previous + previous + "E"
		}
		return symbol
	}
	assert.Equal(t, "f(p<int, int>, p<p<int, int>, p<int, int> >)", names.Demangle(doubling(1)))
	assert.Equal(t, doubling(60), names.Demangle(doubling(60)))
}

func TestCut(t *testing.T) {
	assert.Equal(t, "ééééé", names.Cut("ééééé", 10))
	assert.Equal(t, "éé…", names.Cut("ééééé", 8))
}

func TestPath(t *testing.T) {
	assert.Empty(t, names.Path(nil))
	assert.Equal(t, "a > (unnamed) > b", names.Path([]string{"a", "", "b"}))
	long := strings.Repeat("x", 1<<20)
	assert.Len(t, names.Path([]string{long, long}), 16<<10)
}

func TestEscape(t *testing.T) {
	for name, want := range map[string]string{
		`f<"é">(a\b) ` + "\ufffd": `f<"é">(a\b) ` + "\ufffd",
		"a\nb\tc\r":               `a\nb\tc\r`,
		"\x1b[2J\x00\x7f":         `\x1b[2J\x00\x7f`,
		"\xff\u009b\u202e":        `\xff\u009b\u202e`,
	} {
		assert.Equal(t, want, names.Escape(name))
	}
}
