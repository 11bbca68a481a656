package display_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

func TestCutsCountColumns(t *testing.T) {
	for text, want := range map[string][2]string{
		"abcdef":                             {"abcdef", "abcdef"},
		"abcdefg":                            {"abcde…", "…cdefg"},
		"矩阵乘":                                {"矩阵乘", "矩阵乘"},
		"矩阵乘法":                               {"矩阵…", "…乘法"},
		strings.Repeat("e\u0301", 7):         {strings.Repeat("e\u0301", 5) + "…", "…" + strings.Repeat("e\u0301", 5)},
		"e" + strings.Repeat("\u0301", 1000): {"…", "…"},
	} {
		assert.Equal(t, want, [2]string{display.CutEnd(text, 6), display.CutStart(text, 6)})
	}
}

func TestShorten(t *testing.T) {
	const name = "void at::(anonymous namespace)::add<4, std::array<char*, 3> >(int, void (*)(float))"
	for width, want := range map[int]string{
		len(name): name,
		60:        "at::(anonymous namespace)::add<4, std::array<char*, 3> >",
		30:        "add<4, array<char*, 3> >",
		10:        "add<4, ar…",
	} {
		assert.Equal(t, want, display.Shorten(name, width))
	}
	assert.Equal(t, "éé…", display.Shorten("éééé)", 3))
}

func TestShortenKeepsTheOperationOfAGenericKernel(t *testing.T) {
	const name = "void at::native::elementwise_kernel<128, 4, gpu_kernel_impl<BinaryFunctor<float, " +
		"at::MulFunctor<float> >, Offsets<3> > >(int)"
	for width, want := range map[int]string{
		80: "elementwise_kernel<128, 4, gpu_kernel_impl<BinaryFunctor<float, MulFunctor<floa…",
		60: "elementwise_kernel<…MulFunctor…>",
		22: "element…<…MulFunctor…>",
		16: "elem…<…MulFunct…",
	} {
		assert.Equal(t, want, display.Shorten(name, width))
	}
}
