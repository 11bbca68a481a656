//go:build cupti && linux && cgo

package cudatest

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// gpuLibrary has gpu_launch.
var gpuLibrary = shared(func(t testing.TB) string {
	library := filepath.Join(sharedDir, "libgpu.so")
	mustRun(t, "gcc", "-O1", "-shared", "-fPIC", "-pthread", stackSource(t, "gpu.c"), "-ldl", "-o", library)
	return library
})

// build compiles a file of testdata/stacks.
func build(t testing.TB, compiler, source, output, flags string) string {
	t.Helper()
	mustRun(t, compiler, slices.Concat([]string{stackSource(t, source), gpuLibrary(t), "-o", output},
		strings.Fields(flags))...)
	return output
}

var loaderPath = shared(func(t testing.TB) string {
	return build(t, "gcc", "loader.c", filepath.Join(sharedDir, "loader"), "-g -ldl")
})

func TestNativeStacks(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-O0 -g", "-O2 -g -fomit-frame-pointer",
		"-O2 -gdwarf-4 -gz -no-pie -Wl,--build-id=none"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := build(t, "g++", "native.cc", filepath.Join(t.TempDir(), "native"), flags+" -pthread")
			tr := record(t, []string{program}).completeTrace()
			in := func(function, comment string) string { return at(t, function, "native.cc", comment) }
			forward := path(in("demo::inlined", "in inlined"), in("demo::Model::forward", "in forward"))
			for blocks, stack := range map[uint32]string{
				1: path(forward, in("main", "first forward")),
				2: path(forward, in("main", "second forward")),
				3: path(in("variable", "in variable"), in("main", "calls variable")),
				4: path(in("aligned", "in aligned"), in("main", "calls aligned")),
				5: path(in("large", "in large"), in("main", "first large")),
				6: path(in("large", "in large"), in("main", "second large")),
			} {
				assert.Equal(t, counts{stack: 10}, tr.withBlocks(blocks).countBy(byStack))
			}
			assert.True(t, strings.HasSuffix(byStack(tr.withBlocks(7).events[0]),
				path(in("recurse", "in recurse"), "(truncated)")))
			assert.Equal(t, counts{in("worker", "in worker"): 10}, tr.withBlocks(8).countBy(byCaller))
			assert.Equal(t, counts{in("fiber", "in fiber"): 10}, tr.withBlocks(9).countBy(byCaller))
			assert.Zero(t, tr.withBlocks(8).events[0].Origin.Thread, "the code is known")
		})
	}
}

func TestAProgramWithoutLines(t *testing.T) {
	needDouble(t)
	t.Parallel()
	program := build(t, "g++", "native.cc", filepath.Join(t.TempDir(), "native"), "-O1 -pthread")
	tr := record(t, []string{program}).completeTrace()
	assert.Equal(t, counts{"demo::Model::forward < main": 10}, tr.withBlocks(1).countBy(byStack))
	frames := tr.withBlocks(1).events[0].Origin.Stack
	assert.Equal(t, program, frames[len(frames)-1].File)

	mustRun(t, "strip", program)
	tr = record(t, []string{program}).completeTrace()
	assert.Regexp(t, `^native\+0x[0-9a-f]+ < native\+0x`, byStack(tr.withBlocks(1).events[0]))

	tr = record(t, []string{program}, "--stacks=python").completeTrace()
	assert.Equal(t, counts{"": 10}, tr.withBlocks(1).countBy(byStack))
	assert.Equal(t, "native", tr.withBlocks(1).events[0].Origin.Thread.Name)
}

// The two libraries have the same code at the same addresses, under different names.
func TestLibrariesThatComeAndGo(t *testing.T) {
	needDouble(t)
	t.Parallel()
	for _, buildID := range []string{"sha1", "none"} {
		folder := t.TempDir()
		for _, name := range []string{"first", "other"} {
			build(t, "gcc", "plugin.c", filepath.Join(folder, name+".so"),
				"-O1 -shared -fPIC -DNAME="+name+" -Wl,--build-id="+buildID)
		}
		for name, c := range map[string]struct {
			steps string
			want  []string // for each number of blocks
		}{
			"unloaded": {
				"./first.so call enter 1 ./other.so call enter 2 ./first.so call enter 3",
				[]string{"first", "other", "first"},
			},
			"left behind": {"./first.so cd / call enter 1", []string{"first"}},
			"deleted":     {"./first.so rm first.so call enter 1", []string{`first\.so\+0x[0-9a-f]+`}},
			"replaced":    {"./first.so mv other.so first.so call enter 1", []string{`first\.so\+0x[0-9a-f]+`}},
			"replaced later": {
				"./first.so call enter 1 mv other.so first.so ./first.so call enter 2",
				[]string{`first|first\.so\+0x[0-9a-f]+`, "other"},
			},
		} {
			t.Run(name+", build id "+buildID, func(t *testing.T) {
				p := prepare(t, recorded(t, append([]string{loaderPath(t)}, strings.Fields(c.steps)...)))
				require.NoError(t, os.CopyFS(p.Dir, os.DirFS(folder)))
				tr := p.start().finish().completeTrace()
				for i, want := range c.want {
					assert.Regexp(t, "^("+want+")$", byCaller(tr.withBlocks(uint32(i + 1)).events[0]))
				}
			})
		}
	}
}

func TestWrongUnwindTables(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("skipped: its function is written for amd64")
	}
	t.Parallel()
	library := build(t, "gcc", "plugin.c", filepath.Join(t.TempDir(), "wrong.so"), "-shared -fPIC -DNAME=unused")
	tr := record(t, []string{loaderPath(t), library, "call", "miswritten", "1"}).completeTrace()
	assert.Equal(t, counts{"miswritten < (truncated)": 1}, tr.withBlocks(1).countBy(byStack))
}
