package load_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

func TestOpen(t *testing.T) {
	t.Chdir(t.TempDir())
	const kineto = `{"traceEvents": [{"ph": "X", "cat": "kernel", "ts": 3, "dur": 5, "args": {"correlation": 1}}]}`
	native := string(tracetest.Encode(t, tracing.Header{Host: "h"}, tracing.Stats{}))
	for name, data := range map[string]string{
		"whole.json": kineto, "cut.json": kineto[:len(kineto)-1],
		"native": native, "two": native + native, "notes": "a,b",
	} {
		require.NoError(t, os.WriteFile(name, []byte(data), 0o600))
	}
	drain := func(paths ...string) (events int, end error) {
		files, err := load.Open(paths...)
		require.NoError(t, err)
		batch, end := files.Next()
		for ; end == nil; batch, end = files.Next() {
			events += len(batch.Events)
		}
		assert.Equal(t, end == io.EOF, files.Stats().Lost.Complete())
		assert.NoError(t, files.Close())
		assert.NoError(t, files.Close())
		return events, end
	}

	events, end := drain("native", "whole.json")
	assert.Equal(t, 1, events)
	assert.Equal(t, io.EOF, end)

	events, end = drain("native", "cut.json")
	assert.Equal(t, 1, events)
	assert.ErrorIs(t, end, tracefile.ErrIncomplete)
	assert.ErrorContains(t, end, "cut.json: ")

	_, end = drain("two")
	assert.ErrorContains(t, end, "what follows the trace's end mark")

	_, err := load.Open("native", "notes")
	assert.ErrorContains(t, err, "notes: not a trace")
	_, err = load.Open(filepath.Join("absent", "native"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = load.Open()
	assert.ErrorContains(t, err, "no file")
}
