//go:build rocm && linux && cgo

package collector

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
)

const (
	toolsVariable = "ROCP_TOOL_LIBRARIES"
	// fallbackVariable names, to agent/libraries.c, the SDK for a process that has none of its own.
	fallbackVariable = "GPUPROF_ROCPROFILER_FALLBACK"
)

// preloadOf returns the path of the library that is built from preload/preload.c.
func preloadOf(agent string) string {
	return filepath.Join(filepath.Dir(agent), "libgpuprof-preload.so")
}

// letProcessesChoose reports whether each process is to use its own SDK. That takes AMD's driver, the library
// to preload at a path that LD_PRELOAD can hold, and a user who has not named an SDK.
func letProcessesChoose(agent string) bool {
	named := os.Getenv(library.OverrideVariable) != "" || os.Getenv(library.RegisterVariable) != ""
	return !named && !strings.Contains(agent, " ") && exists(preloadOf(agent)) && exists("/dev/kfd")
}

// environment returns the variables that bring the agent into a command. The machine's SDK may be "" only
// if the processes choose.
func environment(request capture.Request, agent, sdk string) (env []string, err error) {
	if strings.Contains(agent, ":") {
		return nil, library.Unavailable("%s cannot name %s: move it to a path without a colon", toolsVariable, agent)
	}
	if sdk != "" {
		if sdk, err = filepath.Abs(sdk); err != nil {
			return nil, err
		}
	}
	// The SDK drops whatever follows the last colon.
	env = []string{appended(toolsVariable, agent) + ":"}
	if request.PCSampling != nil {
		env = append(env, library.BetaVariable+"="+library.AllowPCSampling())
	}
	if letProcessesChoose(agent) {
		// RegisterVariable stays unset, since a later SDK aborts a process in which it names another copy.
		// The address sanitizer would end a program in which any library is loaded ahead of its own.
		return append(env, appended("LD_PRELOAD", preloadOf(agent)), fallbackVariable+"="+sdk,
			appended("ASAN_OPTIONS", "verify_asan_link_order=0")), nil
	}
	if os.Getenv(library.OverrideVariable) == "" {
		sdk = cmp.Or(os.Getenv(library.RegisterVariable), sdk)
	}
	return append(env, library.RegisterVariable+"="+sdk), nil
}

// appended returns NAME=VALUE, with an item added to the variable's list.
func appended(name, item string) string {
	if list := strings.Trim(os.Getenv(name), ":"); list != "" {
		return name + "=" + list + ":" + item
	}
	return name + "=" + item
}
