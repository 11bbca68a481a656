package imports_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(data)
}

// shared returns a trace that was recorded on a real GPU.
func shared(t testing.TB, name string) string {
	return string(sdktest.ReadShared(t, "traces/"+name))
}

func gzipped(text string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func open(t testing.TB, file string) tracing.Reader {
	t.Helper()
	r, err := load.NewReader(strings.NewReader(file))
	require.NoError(t, err)
	return r
}

// drain reads a trace without checking it.
func drain(t testing.TB, r tracing.Reader) tracetest.Trace {
	t.Helper()
	trace := tracetest.Trace{Header: r.Header()}
	batch, err := r.Next()
	for ; err == nil; batch, err = r.Next() {
		trace.Add(batch)
	}
	trace.Stats = r.Stats()
	if errors.Is(err, tracefile.ErrIncomplete) {
		trace.Incomplete = err
	} else {
		require.Equal(t, io.EOF, err)
	}
	return trace
}

func read(t testing.TB, file string) tracetest.Trace {
	t.Helper()
	trace := drain(t, open(t, file))
	trace.Check(t, trace.Stats)
	return trace
}

func refusal(t testing.TB, file string) string {
	t.Helper()
	_, err := load.NewReader(strings.NewReader(file))
	require.Error(t, err)
	return err.Error()
}

// describe gives a line for each event, with its times from the trace's start.
func describe(trace tracetest.Trace) (lines []string) {
	for _, e := range trace.Events {
		line := fmt.Sprintf("%d+%d %s %s", e.Start-trace.Header.Start, e.End-e.Start, e.Domain, e.Operation)
		add := func(wanted bool, format string, args ...any) {
			if wanted {
				line += " " + fmt.Sprintf(format, args...)
			}
		}
		add(e.Name != "", "%s", e.Name)
		add(e.Thread != 0, "thread=%d", e.Thread)
		add(e.Flags&tracing.HasDevice != 0, "gpu=%d/%d", e.Device, e.Stream)
		add(e.Flags&tracing.Launch != 0, "launch")
		add(e.Grid[0] != 0, "%v%v r%d s%d", e.Grid, e.Block, e.Registers, e.SharedMemory)
		add(e.Bytes != 0, "%dB", e.Bytes)
		add(e.Address != 0, "@%d", e.Address)
		add(e.Counters != nil, "%v", e.Counters)
		add(e.Fields != nil, "%v", e.Fields)
		if e.Origin != nil {
			add(len(e.Origin.Regions) > 0, "in %s", strings.Join(e.Origin.Regions, "/"))
		}
		lines = append(lines, line)
	}
	return lines
}
