//go:build cupti && linux && cgo

package cudatest

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
)

const goHostArgument = "go-host"

// goHost collects garbage beside a loop that only a signal can preempt. Like any
// Go program, it ends without C's exit handlers.
func goHost() {
	device, err := cuda.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer device.Bind()()
	kernel, stream := device.LoadModule().Kernel("empty"), device.NewStream()
	go func() {
		for { //nolint:staticcheck // the loop must make no call
		}
	}()
	for i := range 100 {
		stream.Launch(kernel, 1, 1)
		if i%25 == 0 {
			runtime.GC()
		}
	}
	stream.Close()
	device.Synchronize()
	fmt.Println("error:", device.Err())
}

// An agent with a Go runtime in it hangs or kills most of these programs.
func TestProgramsBehaveAsTheyDoAlone(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	runs := 3
	if gputest.HasGPU() {
		runs = 2
	}
	for name, c := range map[string]struct {
		command        []string
		stdout, status string
		doubleOnly     bool
	}{
		"go": {command: []string{self, goHostArgument}, stdout: "error: <nil>\n", status: success},
		"python-faulthandler": {
			command: slices.Insert(python(t, "driver.py"), 1, "-X", "faulthandler"), stdout: "done\n", status: success,
		},
		"python-sigprof": {command: python(t, "driver.py", "sigprof"), stdout: "done\n", status: success},
		"sigwait": {
			command: host(t, "block=15 init empty=100 sync sigwait=15"), stdout: "sigwait 15\n", status: success,
		},
		"exit-in-handler": {
			command: host(t, "exit-on=15 init empty=100 sync raise=15 say=survived"), status: "exit status 5",
		},
		"closed-before-init": {command: host(t, "close-all init empty=100 sync"), status: success},
		"closed-after-init": { // it lives on for one of the agent's periods, in which that could write to them
			command: host(t, "init empty=50 close-all empty=50 sleep=150 sync"), status: success, doubleOnly: true,
		},
		"address-space-limit": {
			command: shell(`ulimit -v 524288 && exec "$@"`, host(t, "init empty=100 sync")...),
			status:  success, doubleOnly: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.doubleOnly {
				needDouble(t)
			}
			t.Parallel()
			alone := start(t, c.command)
			require.Equal(t, c.status, alone.wait(), "alone")
			require.Equal(t, c.stdout, alone.stdout(), "alone")
			for range runs {
				p := start(t, recorded(t, c.command))
				require.Equal(t, c.status, p.wait())
				assert.Equal(t, c.stdout, p.stdout())
				assert.Equal(t, counts{"empty": 100}, p.completeTrace().kernels())
				assert.Equal(t, name == "go", strings.Contains(p.stderr(), "It is a Go program"), p.stderr())
			}
		})
	}
}

// The handler may interrupt a launch, with the vendor's locks held.
func TestExitFromAHandlerAmidLaunches(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := start(t, recorded(t, host(t, "exit-on=14 init alarm=10 empty=1000000000")))
	assert.Equal(t, "exit status 5", p.wait())
	assert.True(t, p.trace().finished)
}
