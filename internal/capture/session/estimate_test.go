package session

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

const ms = time.Millisecond

// Each workload is one step of a program that repeats it.
var workloads = map[string]func(*program){
	"short kernels": func(p *program) {
		p.launch(tenantA, 4*ms)
		p.synchronize()
	},
	"long kernels": func(p *program) {
		p.launch(tenantA, 100*ms)
		p.synchronize()
	},
	"long kernels and pauses": func(p *program) {
		p.launch(tenantA, p.about(60*ms))
		p.synchronize()
		p.sleep(p.about(100 * ms))
	},
	"bursts of queued launches": func(p *program) {
		for range 20 {
			p.launch(tenantA, 5*ms)
		}
		p.synchronize()
		p.sleep(50 * ms)
	},
	"a queue that is always full": func(p *program) {
		p.launch(tenantA, 20*ms)
		p.now = max(p.now, p.busyUntil-int64(100*ms))
	},
	"a few long kernels among short ones": func(p *program) {
		if p.random.IntN(20) == 0 {
			p.launch(tenantA, 80*ms)
		} else {
			p.launch(tenantB, 4*ms)
		}
		p.synchronize()
	},
	"long kernels and short ones by turns": func(p *program) {
		if p.now/int64(3*time.Second)%2 == 0 {
			p.launch(tenantA, 100*ms)
		} else {
			p.launch(tenantB, 4*ms)
			p.sleep(12 * ms)
		}
		p.synchronize()
	},
}

// newSimulation begins at a random moment of a workload.
func newSimulation(step func(*program), random *rand.Rand, length time.Duration) *simulation {
	s := &simulation{clock: random.Int64N(int64(6 * time.Second)), stopTimeout: 30 * time.Second}
	s.end = s.clock + int64(length)
	p := program{random: random}
	for p.now < s.end {
		step(&p)
	}
	s.launches = p.launches
	return s
}

// run returns an estimate that has come to the end of the simulation.
func (s *simulation) run(t *testing.T, budget float64, window time.Duration, random *rand.Rand) *Estimate {
	d, err := startEstimate(s, schedule{budget: budget, window: window, random: random}, s.stopTimeout)
	require.NoError(t, err)
	_, err = d.Stop()
	require.NoError(t, err)
	return d
}

// score compares many estimates with their truths.
type score struct {
	runs, covered           int
	errors, squares, truths float64
	widths                  []float64
}

func (s *score) add(i stacks.Interval, truth float64) {
	s.runs++
	s.truths += truth
	s.errors += i.Estimate - truth
	s.squares += (i.Estimate - truth) * (i.Estimate - truth)
	s.widths = append(s.widths, (i.High-i.Low)/truth)
	if i.Low <= truth && truth <= i.High {
		s.covered++
	}
}

// bias and its standard error are shares of the truth.
func (s *score) bias() float64          { return s.errors / s.truths }
func (s *score) standardError() float64 { return math.Sqrt(s.squares) / s.truths }
func (s *score) coverage() float64      { return float64(s.covered) / float64(s.runs) }

func (s *score) medianWidth() float64 {
	slices.Sort(s.widths)
	return s.widths[len(s.widths)/2]
}

func TestEstimatesAreUnbiasedAndTheirIntervalsHold(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: it simulates thousands of estimates")
	}
	const runs = 250
	settings := map[string]struct {
		budget     float64
		length     time.Duration
		startWaits bool
		// bias is allowed beyond three standard errors. widest bounds the median interval, as a share of the truth.
		bias, widest float64
	}{
		"dozens of windows":      {budget: 0.1, length: 30 * time.Second, bias: 0.005, widest: 3.5},
		"a dozen windows":        {budget: 0.1, length: 5 * time.Second, bias: 0.005, widest: math.Inf(1)},
		"a handful of windows":   {budget: 0.1, length: time.Second, bias: 0.01, widest: math.Inf(1)},
		"the largest budget":     {budget: 1, length: 10 * time.Second, bias: 0.01, widest: 3.5},
		"every Start has a wait": {budget: 0.3, length: 20 * time.Second, startWaits: true, bias: 0.05, widest: 4},
	}
	for workload, step := range workloads {
		for name, setting := range settings {
			t.Run(workload+"/"+name, func(t *testing.T) {
				random := rand.New(rand.NewPCG(1, 2))
				var all, tenant score
				var recorded time.Duration
				for range runs {
					s := newSimulation(step, random, setting.length)
					s.startWaits = setting.startWaits
					d := s.run(t, setting.budget, 10*ms, random)
					r, c := d.current()
					all.add(r.estimate.GPUTime(c), s.truth(d.began, nil))
					tenant.add(r.estimate.GPUTimeOf(tenantA.Labels[0], c), s.truth(d.began, tenantA))
					recorded += s.recorded
				}
				t.Logf("bias %+.1f%% ± %.1f, coverage %.3f, median width %.2f; one tenant: bias %+.1f%%, coverage %.3f",
					100*all.bias(), 100*all.standardError(), all.coverage(), all.medianWidth(),
					100*tenant.bias(), tenant.coverage())
				for _, s := range []score{all, tenant} {
					assert.InDelta(t, 0, s.bias(), setting.bias+3*s.standardError())
					assert.GreaterOrEqual(t, s.coverage(), 0.93, "that is 95%, less the error of so many runs")
				}
				assert.LessOrEqual(t, all.medianWidth(), setting.widest)
				if setting.length >= 10*time.Second {
					assert.Less(t, float64(recorded)/float64(runs*setting.length), setting.budget*1.02)
				}
			})
		}
	}
}

// simulate runs one estimate with the default budget and window.
func simulate(t *testing.T, step func(*program), length time.Duration, prepare func(*simulation)) (*Estimate, float64) {
	random := rand.New(rand.NewPCG(3, 4))
	s := newSimulation(step, random, length)
	if prepare != nil {
		prepare(s)
	}
	d := s.run(t, 0.01, 100*ms, random)
	return d, s.truth(d.began, nil)
}

func gpuTime(d *Estimate) stacks.Interval {
	r, c := d.current()
	return r.estimate.GPUTime(c)
}

func profileOf(t *testing.T, w io.WriterTo) *profile.Profile {
	var file bytes.Buffer
	_, err := w.WriteTo(&file)
	require.NoError(t, err)
	p, err := profile.Parse(&file)
	require.NoError(t, err)
	return p
}

// kernelTimes sums a profile's default sample type by tenant.
func kernelTimes(p *profile.Profile) map[string]float64 {
	totals := map[string]float64{}
	for _, sample := range p.Sample {
		totals[strings.Join(sample.Label["tenant"], "")] += float64(sample.Value[0])
	}
	return totals
}

func secondLongKernels(p *program) {
	p.launch(tenantA, time.Second)
	p.synchronize()
}

func TestADayOfLongKernelsIsKnownClosely(t *testing.T) {
	d, truth := simulate(t, secondLongKernels, 24*time.Hour, nil)
	i := gpuTime(d)
	assert.InEpsilon(t, truth, i.Estimate, 0.05)
	assert.Less(t, i.Low, truth)
	assert.Greater(t, i.High, truth)
	assert.Less(t, i.High-i.Low, 0.2*truth)
}

func TestASteadyLoadIsKnownFromTheFirstWindow(t *testing.T) {
	for _, length := range []time.Duration{50 * ms, time.Second, 15 * time.Second,
		25 * time.Second, 100 * time.Second} {
		d, truth := simulate(t, workloads["short kernels"], length, nil)
		i := gpuTime(d)
		assert.InEpsilon(t, truth, i.Estimate, 0.1, "after %v", length)
		assert.Equal(t, length < time.Minute, math.IsInf(i.High, 1), "after %v", length)
	}
}

func TestAWindowThatGivesUpLeavesNoUpperBound(t *testing.T) {
	d, _ := simulate(t, secondLongKernels, time.Hour, func(s *simulation) { s.stopTimeout = 500 * ms })
	p := profileOf(t, d)
	assert.Contains(t, p.String(), "[INCOMPLETE")
	assert.Regexp(t, `Estimated kernel_time: \S+, 95% interval \S+ to unknown`, strings.Join(p.Comments, "\n"))
}

func TestWindowsWithinAnotherRecordingAreMadeUpFor(t *testing.T) {
	d, truth := simulate(t, workloads["short kernels"], 10*time.Minute, func(s *simulation) {
		s.busyFrom, s.busyUntil = int64(4*time.Minute), never
	})
	assert.InEpsilon(t, truth, gpuTime(d).Estimate, 0.02)
	assert.Contains(t, strings.Join(profileOf(t, d).Comments, "\n"), "fell within other recordings")
}

func TestTheProfileHasTheEstimatesAndTheirIntervals(t *testing.T) {
	for length := 2 * time.Minute; length < 130*time.Second; length += 3 * time.Second {
		d, _ := simulate(t, workloads["a few long kernels among short ones"], length, nil)
		r, c := d.current()
		p := profileOf(t, d)
		assert.EqualValues(t, length, p.DurationNanos+int64(500*time.Microsecond), "all but the first Start")
		assert.InDelta(t, r.estimate.GPUTimeOf(tenantA.Labels[0], c).Estimate, kernelTimes(p)["a"], 1)
		assert.InDelta(t, r.estimate.GPUTimeOf(tenantB.Labels[0], c).Estimate, kernelTimes(p)["b"], 1)
		for _, subject := range []string{
			"Estimated kernel_time", "Estimated kernel_count", "Estimated gpu_time",
			"# Estimated gpu_time of tenant=a", "# Estimated gpu_time of tenant=b", "# Estimated kernel_time of k",
		} {
			assert.Regexp(t, `(?m)^`+subject+`: \d\S*, 95% interval \d\S* to \d\S*\.$`, strings.Join(p.Comments, "\n"))
		}
		stats, err := d.Stop()
		require.NoError(t, err)
		assert.Subset(t, p.Comments, stats.Notices)
	}
}

func TestAnEstimateDropsAnIDAndKeepsTheTenants(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := newSimulation(func(p *program) {
		id := strconv.Itoa(len(p.launches))
		labels := []tracing.Label{
			{Key: "request", Value: id}, {Key: "tenant", Value: strconv.Itoa(len(p.launches) % 2)},
		}
		p.launch(&tracing.Origin{Labels: labels}, 50*time.Microsecond)
		p.synchronize()
	}, random, 15*time.Second)
	d := s.run(t, 1, 500*ms, random)
	p := profileOf(t, d)
	assert.Len(t, p.Sample, 2)
	assert.InEpsilon(t, 7.5e9, kernelTimes(p)["0"], 0.01)
	assert.InEpsilon(t, 7.5e9, kernelTimes(p)["1"], 0.01)
	stats, err := d.Stop()
	require.NoError(t, err)
	assert.Contains(t, strings.Join(stats.Notices, " "), `The label "request" was dropped`)
	assert.NotContains(t, strings.Join(p.Comments, " "), "request=")
}

func TestTheSmallestBudgetDoesNotOverflow(t *testing.T) {
	s := schedule{budget: 1e-300, window: time.Hour, random: rand.New(rand.NewPCG(1, 2))}
	s.first(0)
	s.spend(time.Hour, 0, 0)
	assert.Greater(t, s.next().from, int64(time.Hour))
}
