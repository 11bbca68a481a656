package tracefile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A new version needs a trace in testdata, which then stays there for good.
func TestATraceOfEveryVersionOpens(t *testing.T) {
	for minor := range uint16(minorVersion + 1) {
		name := fmt.Sprintf("testdata/v%d.%d.gpuprof", majorVersion, minor)
		file, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.True(t, bytes.HasPrefix(file, appendPreamble(nil, majorVersion, minor)),
			"%s is of another version", name)
		r, err := NewReader(bytes.NewReader(file))
		require.NoError(t, err, name)
		held := 0 // the trace of format 1.1 has only items
		b, err := r.Next()
		for ; err == nil; b, err = r.Next() {
			held += len(b.Events) + len(b.ThreadTraces)
		}
		require.Equal(t, io.EOF, err, name)
		assert.NotZero(t, held, name)
	}
}
