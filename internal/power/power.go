// Package power reads the power level of an AMD GPU, on which its counters depend.
package power

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// Remedy tells how to give a GPU a power level at which it counts.
const Remedy = "run 'sudo amd-smi set --perf-level stable_std', " +
	"and afterwards the same with auto, as that level slows the GPU"

// PCIDevices is the kernel's folder of devices by their addresses. Tests replace it.
var PCIDevices = os.DirFS("/sys/bus/pci/devices")

// NeedsStable reports whether a chip saves power by stopping the clock of many of its counters,
// which then read zero. The Radeons of RDNA 3 and 4 do.
func NeedsStable(chip string) bool {
	return strings.HasPrefix(chip, "gfx11") || strings.HasPrefix(chip, "gfx120")
}

// Level returns the driver's name for a GPU's power level, and whether all counters run at it.
func Level(d tracing.Device) (level string, stable bool, err error) {
	text, err := fs.ReadFile(PCIDevices, d.PCIAddress+"/power_dpm_force_performance_level")
	level = strings.TrimSpace(string(text))
	// The driver stops no clocks at these. The first is the one that amd-smi calls stable_std.
	profiling := []string{"profile_standard", "profile_peak", "profile_min_sclk", "profile_min_mclk"}
	return level, slices.Contains(profiling, level), err
}
