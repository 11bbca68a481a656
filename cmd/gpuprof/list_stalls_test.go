//go:build rocm && linux && cgo

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

func TestListStallReasonsOfTheDouble(t *testing.T) {
	double := gputest.ROCmEnv(t, "1.0")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/list_stalls",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"status": statusCommand},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, double...)
			return nil
		},
	})
}
