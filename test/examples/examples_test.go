//go:build cupti && linux && cgo

// Package examples has only tests. They copy each example into a module of its
// own, as a user would, and run it on the test double.
package examples

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

// command builds a copy of an example, and prepares to run it on the double.
func command(t *testing.T, example string, args ...string) *exec.Cmd {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(checkout, "examples", example))))
	// A workspace shares Go's build cache with the checkout, and still refuses imports of its internal packages.
	for _, args := range [][]string{
		{"mod", "init", "example.com/" + example},
		{"work", "init", ".", checkout},
		{"build", "-ldflags=-w", "-tags", "cupti,rocm", "-o", example},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOWORK="+filepath.Join(dir, "go.work"))
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "go %v: %s", args, output)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, example), args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), gputest.DoubleEnv(t, gputest.CUPTI132)...)
	return cmd
}

func TestSaxpyRecordsAllItsWork(t *testing.T) {
	cmd := command(t, "saxpy", "saxpy.gpuprof")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "1020 kernels and 2 copies recorded, 0 events dropped, 0 untimed\n", string(output))
	assert.FileExists(t, filepath.Join(cmd.Dir, "saxpy.gpuprof"))
}

func TestServersProfileShowsLayersUnderDecode(t *testing.T) {
	url := startServer(t)
	var load sync.WaitGroup
	defer load.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	load.Go(func() {
		for ctx.Err() == nil {
			get(t, url+"/generate?tenant=acme&tokens=16")
			get(t, url+"/embed?tenant=globex&tokens=64")
		}
	})

	got, err := profile.ParseData(get(t, url+"/debug/pprof/gpu?seconds=0.5"))
	require.NoError(t, err)
	var stacks strings.Builder
	for _, sample := range got.Sample {
		for _, location := range sample.Location {
			for _, line := range location.Line {
				fmt.Fprint(&stacks, line.Function.Name, " ")
			}
		}
		fmt.Fprintln(&stacks, sample.Label["route"])
	}
	assert.Regexp(t, `spin .*layer3.*decode.*/generate`, stacks.String())
	assert.Regexp(t, `saxpy .*layer0.*prefill.*/embed`, stacks.String())
}

// startServer returns the server's URL once it listens. The server ends with the test.
func startServer(t *testing.T) string {
	cmd := command(t, "server", "-listen", "localhost:0", "-load", "1")
	messages, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { assert.ErrorContains(t, cmd.Wait(), "killed", "the server ended by itself") })
	line, err := bufio.NewReader(messages).ReadString('\n')
	require.NoError(t, err)
	url, found := strings.CutPrefix(line, "profiles are at ")
	require.True(t, found, line)
	return strings.TrimSuffix(url, "/debug/pprof/gpu\n")
}

func get(t *testing.T, url string) []byte {
	response, err := http.Get(url)
	if !assert.NoError(t, err) {
		return nil
	}
	body, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	assert.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return body
}

// Each example has its own copy of the binding, so that its folder is complete.
func TestTheCopiesOfTheBindingAgree(t *testing.T) {
	for _, name := range []string{"cuda.go", "cuda.c"} {
		saxpy, err := os.ReadFile("../../examples/saxpy/" + name)
		require.NoError(t, err)
		server, err := os.ReadFile("../../examples/server/" + name)
		require.NoError(t, err)
		assert.Equal(t, string(saxpy), string(server), name)
	}
}
