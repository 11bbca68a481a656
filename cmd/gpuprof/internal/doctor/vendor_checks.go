//go:build (cupti || rocm) && linux && cgo

package doctor

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// withProfiler returns a check that first opens the section's backend, as a recording would.
func (s *section) withProfiler(check func(*profiler.Profiler) Finding) func() Finding {
	return func() Finding {
		p, err := profiler.Open(profiler.Options{Vendor: s.sdk.Vendor, ListOnly: true})
		if err != nil {
			return failure(err)
		}
		return check(p)
	}
}

// withDevices returns a check of the GPUs that the section's backend lists.
func (s *section) withDevices(check func([]tracing.Device) Finding) func() Finding {
	return s.withProfiler(func(p *profiler.Profiler) Finding {
		devices, err := p.Devices()
		if err != nil {
			return failure(err)
		}
		return check(devices)
	})
}

func (s *section) checkLibrary(p *profiler.Profiler) Finding {
	info := p.Info()
	releases := strings.Join(s.sdk.Releases, ", ")
	f := found(OK, "%s %s in %s\nthe tables describe %s", s.sdk.Name, info.Version, info.Library, releases)
	return f.withNotices(info.Notices)
}

func checkDevices(devices []tracing.Device) Finding {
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
