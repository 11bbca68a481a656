package outfile

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOfRunsThatStartTogetherOneGetsTheTrace(t *testing.T) {
	for range 100 {
		path := filepath.Join(t.TempDir(), "run.gpuprof")
		opened := make(chan *Trace, 4)
		var runs sync.WaitGroup
		for i := range cap(opened) {
			runs.Go(func() {
				if output, err := OpenTrace(path, i%2 == 0); err == nil {
					opened <- output
				}
			})
		}
		runs.Wait()
		require.Len(t, opened, 1)
		output := <-opened
		_, err := io.WriteString(output, "trace")
		require.NoError(t, err)
		require.NoError(t, output.Close())
		require.Equal(t, map[string]string{"run.gpuprof": "trace"}, folder(t, filepath.Dir(path)))
	}
}

func TestAnExportSparesARecordingThatBeganAfterIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.gpuprof")
	err := Write(Destination{Path: path}, func(io.Writer) error {
		output, err := OpenTrace(path, false)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, output.Close()) })
		_, err = io.WriteString(output, "trace")
		return err
	})
	assert.ErrorIs(t, err, errInUse)
	assert.Equal(t, map[string]string{"run.gpuprof": "trace"}, folder(t, filepath.Dir(path)))
}

func TestAPipeTakesOneTraceAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, reader.Close()) }()
	nothing := func(io.Writer) error { return nil }

	first, err := OpenTrace(path, false)
	require.NoError(t, err)
	_, err = OpenTrace(path, true)
	assert.ErrorIs(t, err, errInUse)
	assert.ErrorIs(t, Write(Destination{Path: path}, nothing), errInUse)
	require.NoError(t, first.Close())
	assert.NoError(t, Write(Destination{Path: path}, nothing))
}
