//go:build rocm && linux && cgo

package gputest

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// standInGPUs is how many GPUs the stand-in for AMD's kernel driver has. Both are gfx942.
const standInGPUs = 2

// DriverEnv makes a process find testdata/kfd in place of AMD's kernel driver, so that the real
// ROCr and HIP run in it. Only C sees that driver, since Go does not call libc.
func DriverEnv(t testing.TB) []string {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, driverFiles()))
	return []string{"LD_PRELOAD=" + Build(t, "kfd", "libkfd-standin.so", "-ldl"), "STANDIN_KFD_ROOT=" + root}
}

// properties is a file of the driver's topology.
type properties map[string]uint64

func (p properties) file() *fstest.MapFile {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(p)) {
		text = fmt.Appendln(text, name, p[name])
	}
	return &fstest.MapFile{Data: text}
}

func line(value any) *fstest.MapFile { return &fstest.MapFile{Data: fmt.Appendln(nil, value)} }

// driverFiles describes a CPU as node 0, and the GPUs on its PCIe bus as the nodes after it.
func driverFiles() fstest.MapFS {
	const firstGPUID, firstRenderMinor = 4100, 128 // as in kfd.h and files.c
	const systemMemory, visibleGPUMemory = 0, 1
	files := fstest.MapFS{
		"kfd":                        {},
		"topology/generation_id":     line(1),
		"topology/system_properties": properties{"platform_oem": 0, "platform_id": 0, "platform_rev": 0}.file(),
	}
	addNode := func(node, id, heap uint64, p properties) {
		folder := fmt.Sprintf("topology/nodes/%d/", node)
		files[folder+"gpu_id"], files[folder+"name"], files[folder+"properties"] = line(id), line("stand-in"), p.file()
		files[folder+"mem_banks/0/properties"] = properties{
			"heap_type": heap, "size_in_bytes": 16 << 30, "flags": 0, "width": 64, "mem_clk_max": 1300,
		}.file()
		files[folder+"caches"] = &fstest.MapFile{Mode: os.ModeDir}
		files[folder+"p2p_links"] = &fstest.MapFile{Mode: os.ModeDir}
	}
	addLink := func(name string, from, to uint64) {
		const pcie, enabled = 2, 1
		files[fmt.Sprintf("topology/nodes/%d/%s/properties", from, name)] = properties{
			"type": pcie, "version_major": 0, "version_minor": 0, "node_from": from, "node_to": to, "weight": 20,
			"min_latency": 0, "max_latency": 0, "min_bandwidth": 312, "max_bandwidth": 64000,
			"recommended_transfer_size": 0, "flags": enabled,
		}.file()
	}

	cpu := gpuProperties()
	for name := range cpu {
		cpu[name] = 0
	}
	maps.Copy(cpu, properties{"cpu_cores_count": 1, "mem_banks_count": 1, "io_links_count": standInGPUs})
	addNode(0, 0, systemMemory, cpu)
	for i := range uint64(standInGPUs) {
		gpu, node, other := gpuProperties(), 1+i, standInGPUs-i
		gpu["drm_render_minor"] = firstRenderMinor + i
		gpu["location_id"] = (5 + i) << 8 // the PCI bus
		gpu["unique_id"] = 0xa1b2c3d4e5f60000 + i<<8
		addNode(node, firstGPUID+i, visibleGPUMemory, gpu)
		files[fmt.Sprint("render", gpu["drm_render_minor"])] = &fstest.MapFile{}
		addLink(fmt.Sprint("io_links/", i), 0, node)
		addLink("io_links/0", node, 0)
		addLink("p2p_links/0", node, other)
	}
	return files
}

// gpuProperties are those of a gfx942 with one die of four compute units.
func gpuProperties() properties {
	const doorbellsOf64Bits, watchPoints = 2 << 12, 0x280
	return properties{
		"vendor_id": 0x1002, "device_id": 0x74a1, "gfx_target_version": 90402, "fw_version": 150,
		"sdma_fw_version": 19, "capability": doorbellsOf64Bits | watchPoints, "debug_prop": 0,

		"num_xcc": 1, "array_count": 1, "simd_arrays_per_engine": 1, "cu_per_simd_array": 4, "simd_per_cu": 4,
		"simd_count": 16, "simd_id_base": 1 << 31, "max_waves_per_simd": 8, "wave_front_size": 64,
		"cpu_cores_count": 0, "cpu_core_id_base": 0, "max_engine_clk_fcompute": 2100, "max_engine_clk_ccompute": 2400,

		"lds_size_in_kb": 64, "gds_size_in_kb": 0, "num_gws": 64, "max_slots_scratch_cu": 32, "local_mem_size": 0,
		"num_cp_queues": 24, "num_sdma_engines": 2, "num_sdma_xgmi_engines": 0, "num_sdma_queues_per_engine": 8,

		"mem_banks_count": 1, "caches_count": 0, "io_links_count": 1, "p2p_links_count": 1,
		"domain": 0, "location_id": 0, "drm_render_minor": 0, "hive_id": 0,
	}
}
