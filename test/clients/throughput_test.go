//go:build cupti && linux && cgo

package clients

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// waitingServer is a GoMLX server that has load only during its turns.
type waitingServer struct {
	cmd    *exec.Cmd
	turns  io.WriteCloser
	rates  io.Reader
	stderr strings.Builder
}

func (g gomlx) start(b *testing.B, flag string) *waitingServer {
	ctx, cancel := withTimeLimit(b)
	b.Cleanup(cancel)
	s := &waitingServer{cmd: exec.CommandContext(ctx, g.program, "-turns", "-seconds=1", flag)}
	s.cmd.Env, s.cmd.Stderr = append(os.Environ(), g.env()...), &s.stderr
	var err error
	s.turns, err = s.cmd.StdinPipe()
	require.NoError(b, err)
	s.rates, err = s.cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, s.cmd.Start())
	return s
}

// turn returns the server's requests a second.
func (s *waitingServer) turn(b *testing.B, kind string) (rate float64) {
	_, err := fmt.Fprintln(s.turns, kind)
	if err == nil {
		_, err = fmt.Fscanln(s.rates, &rate)
	}
	if err != nil {
		s.stop(b)
		b.Fatal(err)
	}
	return rate
}

func (s *waitingServer) stop(b *testing.B) {
	assert.NoError(b, s.turns.Close())
	err := s.cmd.Wait()
	require.NoError(b, err, shorten(s.stderr.String()))
}

// BenchmarkGoMLXThroughput compares a server's requests a second with and without gpuprof. The host's speed
// drifts, so the set-ups take turns in a random order, and are compared only within a round. Each iteration
// starts the servers afresh. The target for both ratios is at least 0.9.
func BenchmarkGoMLXThroughput(b *testing.B) {
	const rounds = 5
	server := needGoMLX(b)
	var bareRates, idleRatios, scrapedRatios []float64
	for b.Loop() {
		without, with := server.start(b, "-open=false"), server.start(b, "-watch")
		without.turn(b, "idle") // to warm up
		with.turn(b, "idle")
		var bare, idle, scraped float64
		turns := []func(){
			func() { bare = without.turn(b, "idle") },
			func() { idle = with.turn(b, "idle") },
			func() { scraped = with.turn(b, "scrape") },
		}
		for range rounds {
			for _, i := range rand.Perm(len(turns)) {
				turns[i]()
			}
			bareRates = append(bareRates, bare)
			idleRatios = append(idleRatios, idle/bare)
			scrapedRatios = append(scrapedRatios, scraped/bare)
		}
		without.stop(b)
		with.stop(b)
	}
	b.ReportMetric(0, "ns/op")
	reportMedian(b, bareRates, "bare-requests/s")
	reportMedian(b, idleRatios, "idle-ratio")
	reportMedian(b, scrapedRatios, "scraped-ratio")
}

func reportMedian(b *testing.B, values []float64, unit string) {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	b.ReportMetric((sorted[(n-1)/2]+sorted[n/2])/2, unit)
	b.Logf("%s has the quartiles %.3f and %.3f. By round: %.2f", unit, sorted[n/4], sorted[3*n/4], values)
}
