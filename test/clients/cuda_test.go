//go:build cupti && linux && cgo

package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestReloadedModules(t *testing.T) {
	t.Parallel()
	program := compile(t, "reload.cu", "-lcuda")
	for mode, launches := range map[string]int{"plain": 1, "graph": 2} {
		t.Run(mode, func(t *testing.T) {
			var want []string
			for i := range 30 {
				want = append(want, slices.Repeat([]string{fmt.Sprint("k", i)}, launches)...)
			}
			r := record(t, "reload", []string{program, mode})
			r.checkComplete(t)
			assert.Equal(t, strings.Join(want, " "), strings.Join(r.kernels().list(name), " "))
		})
	}
}

func TestWorkThatTheHostDoesNotLaunch(t *testing.T) {
	t.Parallel()
	program := compile(t, "unseen.cu", "-rdc=true", "-lcudadevrt")

	t.Run("graph", func(t *testing.T) {
		r := record(t, "unseen", []string{program, "graph"})
		t.Logf("notices: %q", r.Notices)
		assert.Equal(t, "30", r.printed("result"))
		if r.Lost.Complete() {
			assert.Equal(t, counts{"launcher": 10, "leaf": 30}, r.kernels().countBy(name))
			return
		}
		assert.Equal(t, 10, r.kernels().countBy(name)["launcher"])
		assert.NotEmpty(t, r.Notices, "nothing explains the loss")
	})

	t.Run("whole graphs", func(t *testing.T) {
		releases := sdktest.Releases(t)
		i := slices.IndexFunc(releases, func(sdk sdktest.SDK) bool { return sdk.Release == "13.2" })
		if i < 0 {
			t.Skip("skipped: needs CUPTI 13.2")
		}
		command := recorded(t, []string{program, "graph"}, "--trace", "kernel,cuda.graph_trace")
		r := readRecording(t, "unseen",
			run(t, "unseen", command, "GPUPROF_CUPTI_LIBRARY="+gputest.CUPTIPath(t, releases[i])))
		assert.True(t, r.Lost.Complete(), r.Notices)
		assert.Len(t, r.kernels(), 20, "ten replays, each with the graph that it launched")
	})

	t.Run("child", func(t *testing.T) {
		r := record(t, "unseen", []string{program, "child"})
		t.Logf("notices: %q", r.Notices)
		assert.Equal(t, "80", r.printed("result"))
		kernels := r.kernels().countBy(name)
		assert.Equal(t, 10, kernels["parent"])
		warns := strings.Contains(strings.ToLower(strings.Join(r.Notices, "\n")), "child kernels")
		if r.Lost.Complete() && !warns {
			assert.Equal(t, counts{"parent": 10, "leaf": 80}, kernels, "kernels are missing, and nothing says so")
		}
	})

	t.Run("empty", func(t *testing.T) {
		r := record(t, "unseen", []string{program, "empty"})
		assert.Equal(t, "1", r.printed("result"))
		r.checkComplete(t)
		assert.Equal(t, counts{"leaf": 1}, r.kernels().countBy(name))
	})
}

func TestManagedMemory(t *testing.T) {
	t.Parallel()
	t.Run("allocated", func(t *testing.T) { checkMigrations(t, compile(t, "managed.cu")) })
	t.Run("variable", func(t *testing.T) { checkMigrations(t, compile(t, "managed.cu", "-DVARIABLE")) })
}

func checkMigrations(t *testing.T, program string) {
	const allocated = 4 << 20
	r := record(t, "managed", []string{program})
	assert.Equal(t, "2097152", r.printed("result"))
	r.checkComplete(t)
	assert.Equal(t, counts{"increment": 1}, r.kernels().countBy(name))
	for _, direction := range []tracing.Operation{tracing.HostToDevice, tracing.DeviceToHost} {
		migrations := r.in(tracing.Copy).with(operation, string(direction))
		t.Logf("%s: %d bytes in %d migrations", direction, migrations.bytes(), len(migrations))
		assert.GreaterOrEqual(t, int(migrations.bytes()), allocated, direction)
		assert.Less(t, int(migrations.bytes()), 2*allocated, "%s: every page moves once", direction)
	}
}
