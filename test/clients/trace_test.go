//go:build cupti && linux && cgo

package clients

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

type counts = map[string]int

// trace is what a file holds.
type trace struct {
	tracing.Stats
	// events are in the order of their starts.
	events events
}

// readTrace returns what it could read, also with an error.
func readTrace(path string) (trace, error) {
	var tr trace
	data, err := os.ReadFile(path)
	if err != nil {
		return tr, err
	}
	reader, err := tracefile.NewReader(bytes.NewReader(data))
	if err != nil {
		return tr, err
	}
	batch, err := reader.Next()
	for ; err == nil; batch, err = reader.Next() {
		for _, event := range batch.Events {
			event.Fields = slices.Clone(event.Fields)
			tr.events = append(tr.events, &event)
		}
	}
	tr.Stats = reader.Stats()
	slices.SortStableFunc(tr.events, func(a, b *tracing.Event) int { return cmp.Compare(a.Start, b.Start) })
	if errors.Is(err, io.EOF) {
		return tr, nil
	}
	return tr, err
}

func (tr trace) in(domain tracing.Domain) events {
	return tr.events.where(func(e *tracing.Event) bool { return e.Domain == domain })
}

func (tr trace) kernels() events { return tr.in(tracing.Kernel) }

// call identifies a launching call, and the work that it started.
type call struct {
	process     uint32
	correlation uint64
}

func callOf(e *tracing.Event) call { return call{e.Process, e.Correlation} }

func (tr trace) launches() events {
	return tr.events.where(func(e *tracing.Event) bool { return e.Flags&tracing.Launch != 0 })
}

// kernelsLaunched returns the kernels whose launches began between two times.
func (tr trace) kernelsLaunched(from, to int64) events {
	chosen := map[call]bool{}
	for _, launch := range tr.launches() {
		chosen[callOf(launch)] = from <= launch.Start && launch.Start <= to
	}
	return tr.kernels().where(func(e *tracing.Event) bool { return chosen[callOf(e)] })
}

var launchesOneKernel = regexp.MustCompile(`^(cu|cuda)Launch(Cooperative)?Kernel`)

// checkComplete checks that the trace claims to be complete, and that its events agree:
// every launch has its kernel, and every kernel its launch and a name.
func (tr trace) checkComplete(t testing.TB) {
	t.Helper()
	assert.True(t, tr.Lost.Complete(), "the trace is incomplete: %+v", tr.Lost)
	kernels, launches := tr.kernels(), tr.launches()
	assert.NotZero(t, len(kernels), "the number of kernels")

	kernelsOf, launched := map[call]int{}, map[call]bool{}
	for _, kernel := range kernels {
		kernelsOf[callOf(kernel)]++
	}
	for _, launch := range launches {
		launched[callOf(launch)] = true
	}
	unmatched := launches.where(func(e *tracing.Event) bool {
		ran := e.Result == 0 && e.Flags&tracing.Captured == 0
		return ran && launchesOneKernel.MatchString(string(e.Operation)) && kernelsOf[callOf(e)] != 1
	})
	assert.Empty(t, unmatched.countBy(operation), "launches that have not exactly one kernel")
	unlaunched := kernels.where(func(e *tracing.Event) bool { return !launched[callOf(e)] })
	assert.Empty(t, mostFrequent(unlaunched.countBy(name)), "kernels that have no launch")
	assert.Zero(t, len(kernels.with(name, "")), "the number of kernels that have no name")
}

// summary describes the trace, so that a failure can be understood from its log alone.
func (tr trace) summary() string {
	return fmt.Sprintf("notices: %q\nevents: %s\nkernels: %s\ntheir regions: %s\nmarkers: %s", tr.Notices,
		mostFrequent(tr.events.countBy(operation)),
		mostFrequent(tr.kernels().countBy(name)),
		mostFrequent(tr.kernels().countBy(regions)),
		mostFrequent(tr.in(tracing.Marker).countBy(name)))
}

// mostFrequent prints the largest counts.
func mostFrequent(n counts) string {
	const shown = 8
	keys := slices.Sorted(maps.Keys(n))
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(n[b], n[a]) })
	var parts []string
	for _, key := range keys[:min(shown, len(keys))] {
		parts = append(parts, fmt.Sprintf("%d of %.70q", n[key], key))
	}
	if len(keys) > shown {
		parts = append(parts, fmt.Sprintf("and %d others", len(keys)-shown))
	}
	return strings.Join(parts, ", ")
}

type events []*tracing.Event

// A property is something by which events are chosen or counted.
type property func(*tracing.Event) string

func name(e *tracing.Event) string      { return e.Name }
func operation(e *tracing.Event) string { return string(e.Operation) }
func regions(e *tracing.Event) string   { return strings.Join(regionList(e), "/") }

func regionList(e *tracing.Event) []string {
	if e.Origin == nil {
		return nil
	}
	return e.Origin.Regions
}

func nvtxDomain(e *tracing.Event) string {
	for _, field := range e.Fields {
		if field.Name == "domain" {
			return field.Text
		}
	}
	return ""
}

func (all events) where(chosen func(*tracing.Event) bool) events {
	return slices.DeleteFunc(slices.Clone(all), func(e *tracing.Event) bool { return !chosen(e) })
}

func (all events) with(p property, value string) events {
	return all.where(func(e *tracing.Event) bool { return p(e) == value })
}

// within returns the events that are in a region, at any depth.
func (all events) within(region string) events {
	return all.where(func(e *tracing.Event) bool { return slices.Contains(regionList(e), region) })
}

func (all events) replayed() events {
	return all.where(func(e *tracing.Event) bool { return e.Graph != 0 })
}

func (all events) unfinished() events {
	return all.where(func(e *tracing.Event) bool { return e.Flags&tracing.Unfinished != 0 })
}

func (all events) list(p property) []string {
	var values []string
	for _, e := range all {
		values = append(values, p(e))
	}
	return values
}

func (all events) countBy(p property) counts {
	n := counts{}
	for _, e := range all {
		n[p(e)]++
	}
	return n
}

func (all events) time() time.Duration {
	var total time.Duration
	for _, e := range all {
		total += time.Duration(e.End - e.Start)
	}
	return total
}

func (all events) bytes() uint64 {
	var total uint64
	for _, e := range all {
		total += e.Bytes
	}
	return total
}

// values lists what the events hold of a counter.
func (all events) values(counter string) []float64 {
	var values []float64
	for _, e := range all {
		for _, c := range e.Counters {
			if c.Name == counter {
				values = append(values, c.Value)
			}
		}
	}
	return values
}
