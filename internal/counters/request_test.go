package counters

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestCheck(t *testing.T) {
	type kernels = tracing.KernelCounters
	type sampling = tracing.CounterSampling
	one := []string{"a"}
	for i, c := range []struct {
		kernels     kernels
		sampling    sampling
		threadTrace bool
		want        string
	}{
		{threadTrace: true},
		{kernels: kernels{Names: slices.Repeat(one, MaxNames), Kernel: "^sax", Launches: 3}},
		{sampling: sampling{Names: one, Period: 100 * time.Microsecond}},
		{sampling: sampling{Names: one, Period: time.Second}},
		{kernels: kernels{Names: one}, sampling: sampling{Names: one}, want: "sampled counters need the same hardware"},
		{kernels: kernels{Names: one}, threadTrace: true, want: "thread trace need the same hardware"},
		{sampling: sampling{Names: one}, threadTrace: true, want: "thread trace need the same hardware"},
		{kernels: kernels{Names: slices.Repeat(one, MaxNames+1)}, want: "up to 256"},
		{kernels: kernels{Names: []string{"a", ""}}, want: "empty"},
		{sampling: sampling{Names: []string{"a\x00b"}}, want: "NUL"},
		{kernels: kernels{Kernel: "k"}, want: "no counter is named"},
		{kernels: kernels{Launches: 1}, want: "no counter is named"},
		{sampling: sampling{Period: time.Second}, want: "no counter to sample"},
		{kernels: kernels{Names: one, Launches: -1}, want: "negative"},
		{sampling: sampling{Names: one, Period: 99 * time.Microsecond}, want: "must be from"},
		{sampling: sampling{Names: one, Period: time.Second + 1}, want: "must be from"},
		{kernels: kernels{Names: one, Kernel: "("}, want: "the pattern for kernels"},
	} {
		if err := Check(c.kernels, c.sampling, c.threadTrace); c.want == "" {
			assert.NoError(t, err, i)
		} else {
			assert.ErrorContains(t, err, c.want, i)
		}
	}
	assert.Equal(t, 10*time.Millisecond, Period(sampling{}))
}

func TestChooserSeesBothSpellings(t *testing.T) {
	for pattern, want := range map[string]bool{"": true, "^_ZN4blas": true, "^blas::saxpy": true, "^saxpy": false} {
		chosen, err := Chooser(pattern)
		require.NoError(t, err)
		assert.Equal(t, want, chosen("_ZN4blas5saxpyEfPf"), pattern)
	}
}

func TestSplit(t *testing.T) {
	fits := func(names []string) bool { return len(strings.Join(names, "")) <= 3 }
	for names, want := range map[string]string{
		"a bb":      "",
		"aa bb c d": "split the list into 2 runs: aa,c | bb,d",
		"a wide":    "leave out wide, which it cannot collect this way even alone",
		"aa wide bb": "leave out wide, which it cannot collect this way even alone, " +
			"and split the list into 2 runs: aa | bb",
	} {
		assert.Equal(t, want, Split(strings.Fields(names), fits), names)
	}
}
