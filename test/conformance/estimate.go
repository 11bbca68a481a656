package conformance

import (
	"bytes"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// Interval is an estimate of a time, as a profile's comments state it.
type Interval struct {
	Estimate, Low, High time.Duration
	// Bounded is false if High is not known.
	Bounded bool
}

// Holds reports whether the interval includes d.
func (i Interval) Holds(d time.Duration) bool { return i.Low <= d && (d <= i.High || !i.Bounded) }

// StatedInterval reads the interval of a subject such as "kernel_time" or "gpu_time of tenant=a".
func StatedInterval(t testing.TB, p *profile.Profile, subject string) Interval {
	t.Helper()
	const figures = `: (\S+), 95% interval (\S+) to (\S+)\.$`
	pattern := regexp.MustCompile(`(?m)Estimated ` + regexp.QuoteMeta(subject) + figures)
	match := pattern.FindStringSubmatch(strings.Join(p.Comments, "\n"))
	require.NotNil(t, match, "no interval for %s in %q", subject, p.Comments)
	parse := func(text string) time.Duration {
		d, err := time.ParseDuration(text)
		require.NoError(t, err)
		return d
	}
	i := Interval{Estimate: parse(match[1]), Low: parse(match[2]), Bounded: match[3] != "unknown"}
	if i.Bounded {
		i.High = parse(match[3])
	}
	return i
}

func (s suite) estimate(t *testing.T) {
	for _, bad := range []profiler.DutyCycle{{Budget: 2}, {Budget: -1}, {Budget: math.NaN()}, {Window: -1}} {
		_, err := s.StartEstimate(profiler.Config{}, bad)
		assert.ErrorIs(t, err, profiler.ErrInvalidConfig)
	}
	q := s.queue(t)
	a, err := s.StartEstimate(profiler.Config{StopTimeout: time.Minute},
		profiler.DutyCycle{Budget: 0.3, Window: 10 * time.Millisecond})
	require.NoError(t, err)
	defer a.Stop() //nolint:errcheck // only for a test that fails
	read := func() *profile.Profile {
		var file bytes.Buffer
		_, err := a.WriteTo(&file)
		require.NoError(t, err)
		p, err := profile.Parse(&file)
		require.NoError(t, err)
		return p
	}

	// Another recording runs beside the windows, and they go on after it.
	s.record(t, "", func() {})
	launched := 0
	for deadline := time.Now().Add(time.Minute); len(read().Sample) == 0; {
		require.True(t, time.Now().Before(deadline), "no window saw a kernel")
		for range 50 {
			launchAndWait(q, 5)
			launched += 5
			time.Sleep(time.Millisecond)
		}
	}

	stats, err := a.Stop()
	require.NoError(t, err)
	assert.True(t, stats.Lost.Complete(), "%+v", stats)
	seen := stats.Domains[tracing.Kernel].Events
	assert.LessOrEqual(t, seen, uint64(launched))
	p := read()
	require.Len(t, p.Sample, 1)
	count, err := p.SampleIndexByName("kernel_count")
	require.NoError(t, err)
	assert.Positive(t, p.Sample[0].Value[count])
	stated := StatedInterval(t, p, "kernel_time")
	assert.InEpsilon(t, p.Sample[0].Value[0], int64(stated.Estimate), 0.001)
	assert.True(t, stated.Holds(stated.Estimate), "%+v", stated)
	assert.Subset(t, p.Comments, stats.Notices)
	assert.Contains(t, p.String(), "[ESTIMATE")
	assert.Contains(t, strings.Join(p.Comments, "\n"), "scaled up from")
	assert.Equal(t, p.String(), read().String(), "it no longer changes")
}
