//go:build rocm && linux && cgo

package collector

import (
	"cmp"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
)

const toolsVariable = "ROCP_TOOL_LIBRARIES"

//go:embed *.c *.h agent/*.c
var source embed.FS

// injector drives agent/agent.c.
type injector struct{}

func (*rocprofBackend) Injector() capture.Injector { return injector{} }

func (injector) Source() fs.FS { return source }

// Prepare loads the SDK into gpuprof, but does not configure it. Finding the file would not be
// enough: the runtimes abort a program that names a tool if the SDK fails to load.
func (injector) Prepare(request capture.Request, agent string) (in capture.Injection, err error) {
	if _, err := checkTraces(request.ThreadTrace); err != nil {
		return in, err
	}
	if absent := theBackend.Open(backend.Reservation{}); absent != nil {
		if len(request.ThreadTrace) > 0 {
			return in, absent
		}
		return noGPUs(absent), nil
	}
	theBackend.Lock()
	defer theBackend.Unlock()
	trial := planner{Library: loaded.Library, tryCounters: tryCounters, agent: true}
	_, err = trial.plan(request)
	if len(loaded.GPUs) == 0 {
		none := library.Unavailable(noGPU, loaded.SDK.Path)
		if len(request.ThreadTrace) > 0 {
			return in, none
		}
		in = noGPUs(none)
		if err != nil {
			return in, nil //nolint:nilerr // the filter may name another vendor's calls
		}
	}
	if err != nil {
		return in, err
	}
	if strings.Contains(agent, ":") {
		return in, library.Unavailable("%s cannot name %s: move it to a path without a colon", toolsVariable, agent)
	}
	sdk, err := filepath.Abs(loaded.SDK.Path)
	if os.Getenv(library.OverrideVariable) == "" {
		sdk = cmp.Or(os.Getenv(library.RegisterVariable), sdk)
	}
	// The SDK drops whatever follows the last colon.
	tools := append(strings.FieldsFunc(os.Getenv(toolsVariable), func(r rune) bool { return r == ':' }), agent, "")
	in.Env = []string{toolsVariable + "=" + strings.Join(tools, ":"), library.RegisterVariable + "=" + sdk}
	if request.PCSampling != nil {
		in.Env = append(in.Env, library.BetaVariable+"="+library.AllowPCSampling())
	}
	return in, err
}

func noGPUs(err error) capture.Injection {
	return capture.Injection{Unavailable: strings.TrimPrefix(err.Error(), "rocprof: ")}
}
