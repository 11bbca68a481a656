//go:build (cupti || rocm) && linux && cgo

package doctor

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// checkLibrary loads the library that a recording would.
func checkLibrary(sdk SDK) Finding {
	p, err := profiler.Open(profiler.Options{Vendor: sdk.Vendor, ListOnly: true})
	if err != nil {
		return failure(err)
	}
	info := p.Info()
	releases := strings.Join(sdk.Releases, ", ")
	f := found(OK, "%s %s in %s\nthe tables describe %s", sdk.Name, info.Version, info.Library, releases)
	return f.withNotices(info.Notices)
}

func checkDevices(vendor tracing.Vendor) Finding {
	p, err := profiler.Open(profiler.Options{Vendor: vendor, ListOnly: true})
	if err != nil {
		return failure(err)
	}
	devices, err := p.Devices()
	if err != nil {
		return failure(err)
	}
	if len(devices) == 0 {
		return found(Failed, "no GPU is visible")
	}
	var lines []string
	for _, d := range devices {
		lines = append(lines, fmt.Sprintf("%d: %s, %s, %.1f GiB, at %s", d.Ordinal, d.Name, d.Architecture,
			float64(d.Memory)/(1<<30), d.PCIAddress))
	}
	return found(OK, "%s", strings.Join(lines, "\n"))
}

// withNotices adds notices to a finding. A success that has any becomes a warning.
func (f Finding) withNotices(notices []string) Finding {
	if len(notices) > 0 && f.Status == OK {
		f.Status = Warning
	}
	f.Detail = strings.Join(append([]string{f.Detail}, notices...), "\n")
	return f
}
