package imports_test

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing/internal/imports"
)

var (
	token    = regexp.MustCompile(`"[^"]*"|[\d.]+`)
	extremes = []string{
		"0", "1", "-1", "4294967296", "4611686018427387903", "18446744073709551615", "1e99", "null",
		`""`, "[]", "{}", "\xff",
	}
)

// mutated puts extremes and the seed's other values in place of a few of its values,
// which keeps more of the syntax than the fuzzer's changes of bytes do.
func mutated(seed []byte, random *rand.Rand) []byte {
	tokens := token.FindAllIndex(seed, -1)
	for at := len(tokens) - 1 - random.IntN(20); at >= 0; at -= 1 + random.IntN(len(tokens)) {
		other := tokens[random.IntN(at+1)]
		with := seed[other[0]:other[1]]
		if random.IntN(2) == 0 {
			with = []byte(extremes[random.IntN(len(extremes))])
		}
		seed = slices.Concat(seed[:tokens[at][0]], with, seed[tokens[at][1]:])
	}
	return seed
}

// fuzz checks that a file is refused, or else gives events in order, which Stats counts.
func fuzz(f *testing.F, pattern string) {
	seeds, err := filepath.Glob(filepath.Join("testdata", pattern))
	require.NoError(f, err)
	require.NotEmpty(f, seeds)
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range seeds {
		seed := []byte(sample(f, filepath.Base(path)))
		f.Add(seed)
		for range 200 / len(seeds) {
			f.Add(mutated(seed, random))
		}
	}
	f.Fuzz(checkFuzzed)
}

func checkFuzzed(t *testing.T, file []byte) {
	r, err := imports.NewReader(bytes.NewReader(file))
	if err != nil {
		return
	}
	trace := drain(t, r)
	require.Len(t, trace.Events, int(trace.Stats.Events))
	silent := trace.Stats.Lost.Complete() && len(trace.Stats.Notices) == 0
	require.False(t, len(trace.Events) == 0 && silent, "an empty trace without a notice")
	last := trace.Header.Start
	for _, e := range trace.Events {
		require.True(t, e.Domain != "" && 0 <= last && last <= e.Start && e.Start <= e.End, "%+v", e)
		last = e.Start
	}
}

func FuzzKineto(f *testing.F)        { fuzz(f, "kineto*.json") }
func FuzzRocprofv3JSON(f *testing.F) { fuzz(f, "rocprofv3.json") }
func FuzzRocprofv3CSV(f *testing.F)  { fuzz(f, "*.csv") }
