//go:build cupti && linux && cgo

package cudatest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// jsonReport is the part of a report's JSON that these tests look at.
type jsonReport struct {
	Totals struct {
		Kernels    uint64
		Duration   time.Duration `json:"duration_ns"`
		Unrecorded time.Duration `json:"unrecorded_ns"`
	}
	Devices []struct {
		Share    float64       `json:"busy_share"`
		Recorded time.Duration `json:"recorded_ns"`
	}
	Memory struct {
		Peak int64 `json:"peak_bytes"`
		End  int64 `json:"end_bytes"`
	}
	Gaps []struct {
		Duration time.Duration `json:"duration_ns"`
	}
}

// report returns the command's report of the process's trace, which must have one GPU.
func (p *process) report() (r jsonReport) {
	p.t.Helper()
	command := []string{gpuprof(p.t), "report", "--format", "json", "--strict", p.tracePath()}
	text := start(p.t, command).finish().stdout()
	require.NoError(p.t, json.Unmarshal([]byte(text), &r), text)
	require.Len(p.t, r.Devices, 1)
	return r
}

func TestPausesAreNotIdle(t *testing.T) {
	t.Parallel()
	const steps = "init start spin=50 sync stop spin=400 sync start spin=50 sync stop spin=400 sync"
	r := record(t, host(t, steps), "--profiler-api").report()
	assert.EqualValues(t, 2, r.Totals.Kernels)
	assert.Empty(t, r.Gaps)
	assert.Equal(t, 1.0, r.Devices[0].Share)
	assert.GreaterOrEqual(t, r.Totals.Unrecorded, 800*time.Millisecond)
	assert.LessOrEqual(t, r.Devices[0].Recorded, r.Totals.Duration-r.Totals.Unrecorded)
}

func TestRecordedRestIsIdle(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command []string
		flags   []string
	}{
		"within an interval": {host(t, "init start spin=5 sync sleep=200 spin=5 sync stop"),
			[]string{"--profiler-api"}},
		"within a duration":     {host(t, "init spin=5 sync sleep=200 spin=5 sync"), []string{"--duration", "1h"}},
		"between two processes": {shell(`"$@"; sleep 0.2; "$@"`, host(t, "init spin=5 sync")...), nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := record(t, c.command, c.flags...).report()
			require.Len(t, r.Gaps, 1)
			assert.Greater(t, r.Gaps[0].Duration, 190*time.Millisecond)
		})
	}
}

func TestWorkQueuedAheadOfStartIsNotIdle(t *testing.T) {
	t.Parallel()
	r := record(t, host(t, "init spin=1500 start spin=50 sync stop"), "--profiler-api").report()
	assert.EqualValues(t, 1, r.Totals.Kernels)
	assert.GreaterOrEqual(t, r.Totals.Duration-r.Devices[0].Recorded, 1500*time.Millisecond)
}

func TestDelayedRecordingBeginsWithItsCollector(t *testing.T) {
	delay := startUp(t)
	p := start(t, recorded(t, host(t, "init busy await idle sync"), "--delay", delay.String()))
	p.awaitTrace("kernels", func(tr trace) bool { return len(tr.kernels()) > 0 })
	assert.Positive(t, p.finish().report().Totals.Unrecorded)
}
