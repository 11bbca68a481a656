//go:build cupti && linux && cgo

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

func TestListCountersOfTheDouble(t *testing.T) {
	double := gputest.DoubleEnv(t, gputest.CUPTI130)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/list_counters",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"status": statusCommand},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, double...)
			return nil
		},
	})
}
