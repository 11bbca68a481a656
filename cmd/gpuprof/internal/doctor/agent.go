//go:build (cupti || rocm) && linux && cgo

package doctor

import (
	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/run"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

func init() {
	agentSection.checks = []check{{
		name: "file", doing: "building the agent", run: checkAgentFile,
		remedy: "check the C compiler, CC, CFLAGS and LDFLAGS, or use the release archive, which has the agent",
	}, {
		name: "loading", needs: "file", doing: "loading the agent", run: checkAgentLoads,
		remedy: "delete that file, so that it is built anew; its folder must not be mounted noexec",
	}}
}

// findAgent does as "gpuprof record" does.
func findAgent() (path string, built bool, err error) {
	source, err := run.AgentSource()
	if err == nil {
		path, err = source.Find(func() { built = true })
	}
	return path, built, err
}

func checkAgentFile() Finding {
	path, built, err := findAgent()
	switch {
	case err != nil:
		return failure(err)
	case built:
		return found(OK, "built %s", path)
	}
	return found(OK, "found %s", path)
}

func checkAgentLoads() Finding {
	path, _, err := findAgent()
	if err == nil {
		_, err = loader.Open(path)
	}
	if err != nil {
		return failure(err)
	}
	return found(OK, "the dynamic loader accepts it")
}
