package outfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestARecordingGoesToItsDescriptor(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.WriteFile(log, []byte("before\n"), 0o600))
	// Like one that was inherited, it does not close on exec.
	fd, err := unix.Open(log, unix.O_WRONLY|unix.O_APPEND, 0)
	require.NoError(t, err)
	defer unix.Close(fd) //nolint:errcheck // the test reads what was written

	for _, force := range []bool{false, true} {
		output, err := OpenTrace(fmt.Sprint("/dev/fd/", fd), force)
		require.NoError(t, err)
		_, err = io.WriteString(output, "trace\n")
		require.NoError(t, err)
		require.NoError(t, output.Close())
	}
	assert.Equal(t, map[string]string{"log": "before\ntrace\ntrace\n"}, folder(t, filepath.Dir(log)))
}
