package conformance

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s suite) wait(t *testing.T) {
	const planted, each = 5, 40 * time.Millisecond
	q := s.queue(t)
	launchAndWait(q, 1)
	q.Spin(time.Microsecond) // so that the kernel is loaded
	block, err := s.StartBlockProfile()
	require.NoError(t, err)
	defer block.Stop() //nolint:errcheck // only for a test that fails

	var waitLine, copyLine string
	var measured time.Duration
	work := func(context.Context) {
		for range planted {
			launchAndWait(q, 2)
			q.Spin(each)
			start := time.Now()
			waitLine = nextLine()
			q.Synchronize()
			measured += time.Since(start)
		}
		copyLine = nextLine()
		q.Transfer(4096)
	}
	// Another recording of the same calls changes nothing.
	asTenant(t.Context(), "acme", func(ctx context.Context) {
		s.record(t, "kernel,copy,"+string(s.Calls)+":*Synchronize", func() { work(ctx) })
	})
	_, err = block.Stop()
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = block.WriteTo(&file)
	require.NoError(t, err)

	delays := ranked(t, completeProfile(t, file.Bytes()), "delay")
	require.NotEmpty(t, delays)
	top := delays[0]
	assert.Contains(t, top.lines(), waitLine)
	assert.Contains(t, top.leaf(), "StreamSynchronize")
	assert.Equal(t, []string{"acme"}, top.Label["tenant"])
	assert.EqualValues(t, planted, top.Value[0])
	assert.LessOrEqual(t, time.Duration(top.value), measured)
	assert.Greater(t, time.Duration(top.value), measured/2)
	assert.True(t, slices.ContainsFunc(delays, func(e entry) bool {
		return strings.Contains(e.leaf(), "MemcpyDtoH") && slices.Contains(e.lines(), copyLine)
	}), "a blocking copy is a wait")
}
