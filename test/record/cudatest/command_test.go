//go:build cupti && linux && cgo

package cudatest

import (
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatusPassesThrough(t *testing.T) {
	needDouble(t)
	t.Parallel()
	statuses := map[string]string{}
	for _, status := range []string{"0", "1", "2", "130", "255"} {
		statuses["exit="+status] = "exit status " + status
	}
	// Go would handle each of these in a way of its own.
	for _, signal := range []syscall.Signal{
		syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGPIPE,
		syscall.SIGTERM, syscall.SIGPROF,
	} {
		statuses["raise="+strconv.Itoa(int(signal))] = killedBy(signal)
	}
	for ending, status := range statuses {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t,
				shell(`ulimit -c 0 && exec "$@"`, host(t, "default-signals init empty=3 sync "+ending)...)))
			assert.Equal(t, status, p.wait())
			assert.Equal(t, counts{"empty": 3}, p.completeTrace().kernels())
			assert.Regexp(t, `^(gpuprof: .*\n)+$`, p.stderr())
		})
	}
}

func TestArgumentsAndStreamsPassThrough(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := start(t, recorded(t, shell(`printf '[%s]' "$@" "$COLOUR"; cat; echo complaint >&2`, "-o", "", "two words",
		"%p", "--")), "COLOUR=red")
	_, err := p.input.WriteString("in\x00put")
	require.NoError(t, err)
	assert.Equal(t, "[-o][][two words][%p][--][red]in\x00put", p.finish().stdout())
	assert.Regexp(t, "^complaint\ngpuprof: ", p.stderr())
}

func TestDescriptorsPassThroughAndNoneIsAdded(t *testing.T) {
	needDouble(t)
	t.Parallel()
	run := func(command []string) (descriptors, written string) {
		p := prepare(t, command)
		extra := p.create("extra")
		p.ExtraFiles = []*os.File{extra, nil, nil, extra}
		return p.start().finish().stdout(), p.read("extra")
	}
	command := shell(`echo three >&3; echo six >&6; exec ls /proc/self/fd`)
	want, _ := run(command)
	descriptors, written := run(recorded(t, command))
	assert.Equal(t, want, descriptors)
	assert.Equal(t, "three\nsix\n", written)
}

func TestClosedStandardErrorEndsNothing(t *testing.T) {
	needDouble(t)
	t.Parallel()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	p := prepare(t, recorded(t, host(t, "init empty=3 sync exit=7")))
	p.Stderr = writer
	assert.Equal(t, "exit status 7", p.start().wait())
	require.NoError(t, writer.Close())
	assert.True(t, p.trace().finished)
}

func TestSurvivingDescendant(t *testing.T) {
	needDouble(t)
	t.Parallel()
	// The command ends once its child has printed a line. The child keeps the standard input.
	const script = `exec 3<&0 4>&1; { "$@" <&3 | { read -r line; echo; cat >&4; } & } | read -r line`
	p := start(t, recorded(t, shell(script,
		host(t, "init zero increment=10 sync say=ready await increment=20 count")...)))
	require.Equal(t, success, p.wait())
	assert.Contains(t, p.stderr(), "still running")
	p.release()
	p.awaitOutput("count 30\n")
	assert.Equal(t, counts{"increment": 10}, p.completeTrace().kernels())
}
