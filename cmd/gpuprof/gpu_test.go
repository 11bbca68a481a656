//go:build cupti && linux && cgo

package main

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

func TestWithADevice(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		command := func(args ...string) (string, string) {
			var stdout, stderr bytes.Buffer
			require.Zero(t, execute(args, &stdout, &stderr), stderr.String())
			return stdout.String(), stderr.String()
		}
		report, messages := command("demo", "-o", filepath.Join(t.TempDir(), "demo.gpuprof"))
		assert.Contains(t, messages, "recording on this machine's GPU")
		assert.Regexp(t, `Kernels: +1020 `, report)
		assert.Contains(t, report, "complete, nothing lost")

		list, _ := command("list", "devices", "--format", "json")
		var devices []deviceRow
		require.NoError(t, json.Unmarshal([]byte(list), &devices))
		require.NotEmpty(t, devices)
		table, _ := command("list", "devices")
		assert.Contains(t, table, devices[0].UUID)
		_, messages = command("list", "domains")
		assert.Empty(t, messages)
	})
}
