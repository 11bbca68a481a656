package load_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

func TestWhatFollowsAGzippedTrace(t *testing.T) {
	zip := func(data []byte) []byte {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, _ = w.Write(data)
		require.NoError(t, w.Close())
		return b.Bytes()
	}
	trace := tracetest.Encode(t, tracing.Header{}, tracing.Stats{})
	one := zip(trace)
	for name, c := range map[string]struct {
		file []byte
		want error
	}{
		"nothing":      {one, io.EOF},
		"a trace":      {zip(slices.Concat(trace, trace)), tracefile.ErrIncomplete},
		"a member":     {slices.Concat(one, one), tracefile.ErrIncomplete},
		"a cut member": {slices.Concat(one, one[:5]), tracefile.ErrIncomplete},
	} {
		r, err := load.NewReader(bytes.NewReader(c.file))
		require.NoError(t, err)
		for range 2 {
			_, err = r.Next()
			assert.ErrorIs(t, err, c.want, name)
		}
		assert.Equal(t, c.want == io.EOF, r.Stats().Lost.Complete(), name)
	}
}
