//go:build cupti && linux && cgo

package collector_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestKernelsKeepTheirNamesWhenModulesAreUnloaded(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		var want, got []string
		load := func() (driver.Kernel, *driver.Module) {
			name := fmt.Sprint("k", len(want))
			want = append(want, name)
			module := q.LoadImage(fmt.Appendf(nil,
				".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry %s() { ret; }\x00", name))
			return module.Kernel(name), module
		}
		note := func(work func()) {
			for _, k := range record(t, p, "", work).In(tracing.Kernel) {
				got = append(got, k.Name)
			}
		}
		for _, run := range []func(driver.Kernel){
			func(k driver.Kernel) { q.stream.Launch(k, 1, 1) },
			func(k driver.Kernel) { q.stream.Replay(q.stream.Capture(func() { q.stream.Launch(k, 1, 1) })) },
			func(k driver.Kernel) {
				graph, _ := templateOf(t, k)
				q.stream.Replay(instantiate(t, graph))
			},
		} {
			note(func() {
				for range 20 {
					kernel, module := load()
					run(kernel)
					q.Synchronize()
					module.Unload()
				}
			})
			for range 4 { // these come and go between recordings
				kernel, module := load()
				note(func() { run(kernel) })
				q.Synchronize()
				module.Unload()
			}
		}
		assert.Equal(t, want, got)
	})
}

func nodeParameters(kernel driver.Kernel) *[9]uintptr {
	const ones = 1<<32 | 1
	return &[9]uintptr{uintptr(kernel), ones, ones, ones} // then the grid and the block
}

// templateOf builds a graph of one node without a capture, as XLA does.
func templateOf(t *testing.T, kernel driver.Kernel) (graph, node uintptr) {
	library, parameters := loader.Loaded("libcuda.so.1"), nodeParameters(kernel)
	succeeds(t, library, "cuGraphCreate", uintptr(unsafe.Pointer(&graph)), 0)
	succeeds(t, library, "cuGraphAddKernelNode_v2",
		uintptr(unsafe.Pointer(&node)), graph, 0, 0, uintptr(unsafe.Pointer(parameters)))
	return graph, node
}

func instantiate(t *testing.T, graph uintptr) driver.Graph {
	var executable uintptr
	succeeds(t, loader.Loaded("libcuda.so.1"), "cuGraphInstantiateWithFlags",
		uintptr(unsafe.Pointer(&executable)), graph, 0)
	return driver.Graph(executable)
}

func TestANodeThatIsGivenAnotherKernelHasItsName(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		library := loader.Loaded("libcuda.so.1")
		other := q.LoadImage([]byte(".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry " +
			"other() { ret; }\x00")).Kernel("other")
		for name, change := range map[string]func(executable, node uintptr) uintptr{
			"update": func(executable, _ uintptr) uintptr {
				var result [4]uintptr
				graph, _ := templateOf(t, other)
				return library.Proc("cuGraphExecUpdate_v2").Call(executable, graph, uintptr(unsafe.Pointer(&result)))
			},
			"parameters": func(executable, node uintptr) uintptr {
				return library.Proc("cuGraphExecKernelNodeSetParams_v2").Call(executable,
					node, uintptr(unsafe.Pointer(nodeParameters(other))))
			},
		} {
			kernels := record(t, p, "", func() {
				graph, node := templateOf(t, q.empty)
				executable := instantiate(t, graph)
				require.Zero(t, uint32(change(uintptr(executable), node)))
				q.stream.Replay(executable)
			}).In(tracing.Kernel)
			require.Len(t, kernels, 1)
			assert.Equal(t, "other", kernels[0].Name, name)
		}
	})
}

func TestAnEmptyGraphIsNoLoss(t *testing.T) {
	eachForm(t, func(t *testing.T) {
		p, q := setUp(t)
		older := q.Capture(0)
		for name, work := range map[string]func(){"older": older, "new": func() { q.Capture(0)() }} {
			trace := record(t, p, "", work)
			assert.Equal(t, tracing.Loss{}, trace.Stats.Lost, "%s: %v", name, trace.Stats.Notices)
			assert.Empty(t, trace.In("cuda.context"))
		}
	})
}

func TestGraphsThatKernelsCanLaunch(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, _ gputest.Double) {
		_, err := profiler.Open(profiler.Options{WatchCaptures: true})
		require.NoError(t, err)
		p, q := setUp(t)
		launcher := q.Capture(1)
		require.True(t, record(t, p, "", launcher).Stats.Lost.Complete())

		const deviceLaunch = 4
		var stream, graph, executable uintptr
		library := loader.Loaded("libcuda.so.1")
		library.Proc("cuStreamCreate").Call(uintptr(unsafe.Pointer(&stream)), 0)
		library.Proc("cuStreamBeginCapture_v2").Call(stream, 0)
		library.Proc("cuStreamEndCapture").Call(stream, uintptr(unsafe.Pointer(&graph)))
		library.Proc("cuGraphInstantiateWithFlags").Call(uintptr(unsafe.Pointer(&executable)), graph, deviceLaunch)

		stats := record(t, p, "", launcher).Stats
		assert.True(t, stats.Lost.Unknown)
		assert.Contains(t, strings.Join(stats.Notices, "\n"), "a graph that its kernels can launch")
		assert.True(t, record(t, p, "", func() { q.Launch(1, 1, 0) }).Stats.Lost.Complete(),
			"only a graph's kernel can launch one")
	})
}

func TestAParentKernelThatWasLoadedUnheard(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		parent := q.LoadModule().Kernel("parent")
		require.Empty(t, record(t, p, "", func() { q.Launch(1, 1, 0) }).Stats.Notices)
		notices := record(t, p, "", func() { q.stream.Launch(parent, 1, 1) }).Stats.Notices
		assert.Contains(t, strings.Join(notices, "\n"), "child kernels")
	})
}

func TestKernelsThatCanLaunchChildren(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		noticesWith := func(cubin []byte) []string {
			return record(t, p, "", func() { loadStalls(q.Device, q.stream, cubin).chase(1) }).Stats.Notices
		}
		plain := gputest.Cubin(t, "lines")
		require.Empty(t, noticesWith(plain))

		const replaced, imported = ".nv.constant0.planted", "cudaLaunchDeviceV2\x00\x00\x00"
		parent := bytes.ReplaceAll(plain, []byte(replaced), []byte(imported))
		require.False(t, slices.Equal(plain, parent))
		assert.Contains(t, strings.Join(noticesWith(parent), "\n"), "child kernels")
		assert.Contains(t, strings.Join(noticesWith(plain), "\n"), "child kernels", "that module is still loaded")
	})
}

func TestUnifiedMemory(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		const size, attachGlobal = 2 << 20, 1
		var address uintptr
		allocate := func() {
			double.Proc("cuMemAllocManaged").Call(uintptr(unsafe.Pointer(&address)), size, attachGlobal)
		}
		use := func() { double.Proc("double_touch").Call(address, size) }
		stats := record(t, p, "", func() { q.Launch(1, 1, 0) }).Stats
		assert.True(t, stats.Lost.Complete() && len(stats.Notices) == 0, "%+v", stats)

		allocate() // no callback tells of this
		double.Fail("cuptiActivityConfigureUnifiedMemoryCounter", uint32(cupti.ErrorUMProfilingNotSupported))
		stats = record(t, p, "", use).Stats
		assert.True(t, stats.Lost.Unknown)
		assert.Contains(t, strings.Join(stats.Notices, "\n"), "unified memory")
		double.Fail("", 0)

		trace := record(t, p, "", use)
		assert.True(t, trace.Stats.Lost.Complete())
		var moves []string
		for _, e := range trace.In(tracing.Copy) {
			moves = append(moves, fmt.Sprint(e.Name, " ", e.Operation, " ", e.Bytes, " ", e.Device))
		}
		assert.Equal(t, []string{"unified memory host_to_device 2097152 0", "unified memory device_to_host 2097152 0"},
			moves)
		assert.Len(t, record(t, p, "copy:device_to_host", use).In(tracing.Copy), 1)
		assert.Empty(t, record(t, p, "kernel", use).In(tracing.Copy))
	})
}

func TestMigrationsOfAManagedVariable(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, _ := setUp(t)
		trace := record(t, p, "", func() {
			var address, size uintptr
			double.Proc("cuLibraryGetManaged").Call(uintptr(unsafe.Pointer(&address)),
				uintptr(unsafe.Pointer(&size)), 1, 1)
			double.Proc("double_touch").Call(address, size)
		})
		assert.Len(t, trace.In(tracing.Copy), 2)
	})
}

func TestMigrationsOfAnyAllocation(t *testing.T) {
	const size, attachGlobal = 2 << 20, 1
	for name, before := range map[string]bool{"before-start": true, "during": false} {
		t.Run(name, func(t *testing.T) {
			withOneCUPTI(t, func(t *testing.T) {
				p, q := setUp(t)
				library := loader.Loaded("libcuda.so.1")
				var address uintptr
				allocate := func() {
					succeeds(t, library, "cuMemAllocManaged",
						uintptr(unsafe.Pointer(&address)), size, attachGlobal)
				}
				if before {
					allocate()
				}
				trace := record(t, p, "", func() {
					if !before {
						allocate()
					}
					if !gputest.HasGPU() {
						library.Proc("double_touch").Call(address, size)
						return
					}
					q.stream.Launch(q.increment, 1, 1, uint64(address))
					q.Synchronize()
					assert.Equal(t, "\x01", loader.String(address))
				})
				assert.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
				assert.Positive(t, conformance.Operations(trace.Events)["copy:device_to_host"])
			})
		})
	}
}
