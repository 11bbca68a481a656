//go:build cupti && linux && cgo

package cudatest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// stackSource is the path of a file of testdata/stacks.
func stackSource(t testing.TB, name string) string { return filepath.Join(testdata(t), "stacks", name) }

// at describes the frame of a function on the line that ends in a comment, as stackText does.
func at(t testing.TB, function, file, comment string) string {
	t.Helper()
	text, err := os.ReadFile(stackSource(t, file))
	require.NoError(t, err)
	i := slices.IndexFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return strings.HasSuffix(line, "# "+comment) || strings.HasSuffix(line, "// "+comment)
	})
	require.GreaterOrEqual(t, i, 0, "%s has no comment %q", file, comment)
	return fmt.Sprintf("%s %s:%d", function, file, i+1)
}

// stackText lists the frames outside the test's own function for launching, innermost first.
func stackText(o *tracing.Origin) string {
	if o == nil {
		return ""
	}
	var frames []string
	for _, f := range o.Stack {
		switch {
		case f.Function == "gpu_launch", filepath.Base(f.File) == "gpu.py":
			frames = nil
		case f.Line == 0:
			frames = append(frames, f.Function)
		default:
			frames = append(frames, fmt.Sprintf("%s %s:%d", f.Function, filepath.Base(f.File), f.Line))
		}
	}
	return path(frames...)
}

func path(frames ...string) string { return strings.Join(frames, " < ") }

func byStack(e tracing.Event) string { return stackText(e.Origin) }

// byCaller gives the innermost frame of stackText.
func byCaller(e tracing.Event) string {
	caller, _, _ := strings.Cut(byStack(e), " < ")
	return caller
}

// withBlocks returns the kernels that have so many blocks, by which the programs tell their lines apart.
func (tr trace) withBlocks(blocks uint32) trace {
	return tr.in(tracing.Kernel).where(func(e tracing.Event) bool { return e.Grid[0] == blocks })
}
