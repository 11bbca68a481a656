package gpuhttp

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	formatPprof    = "pprof"
	formatPerfetto = "perfetto"
	formatGpuprof  = "gpuprof"

	profileTime  = "time"
	profileHeap  = "heap"
	profileBlock = "block"
	profileIdle  = "idle"

	defaultDuration = 30 * time.Second
)

var fileNames = map[string]string{formatPprof: "gpu.pprof", formatPerfetto: "gpu.pftrace", formatGpuprof: "gpu.gpuprof"}

type query struct {
	duration time.Duration
	last     time.Duration
	profile  string
	format   string
	config   profiler.Config
}

func parseQuery(text string, longest time.Duration) (query, error) {
	q := query{
		duration: min(defaultDuration, longest), profile: profileTime, format: formatPprof,
		config: profiler.Config{Stacks: true},
	}
	values, err := url.ParseQuery(text)
	if err != nil {
		return q, fmt.Errorf("the query: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		given := slices.Compact(values[name]) // Parca can repeat seconds
		if len(given) > 1 {
			return q, fmt.Errorf("%q has several values: give one", name)
		}
		if err := q.set(name, given[0], longest); err != nil {
			return q, fmt.Errorf("%s=%q: %w", url.QueryEscape(name), given[0], err)
		}
	}
	if q.last > 0 || q.profile == profileHeap && !values.Has("seconds") {
		q.duration = 0
	}
	return q, q.check(values)
}

// check finds the parameters that do not go together.
func (q *query) check(given url.Values) error {
	switch {
	case q.last > 0 && (given.Has("seconds") || given.Has("trace") || given.Has("stacks") || q.profile != profileTime):
		return errors.New("last gives what the flight recorder has: leave out profile, seconds, trace and stacks")
	case q.profile == profileTime:
	case q.format != formatPprof:
		return fmt.Errorf("profile=%s has only the format pprof", q.profile)
	case given.Has("trace") || given.Has("stacks"):
		return fmt.Errorf("profile=%s chooses its own events: leave out trace and stacks", q.profile)
	}
	return nil
}

func (q *query) set(name, value string, longest time.Duration) (err error) {
	switch name {
	case "seconds":
		seconds, err := strconv.ParseFloat(value, 64)
		if err != nil || !(seconds > 0) { // NaN too
			return errors.New("give a number above zero")
		}
		if seconds > longest.Seconds() {
			return fmt.Errorf("this handler records for at most %v seconds", longest.Seconds())
		}
		q.duration = longest
		if seconds < longest.Seconds() { // else rounding could overflow
			q.duration = time.Duration(seconds * float64(time.Second))
		}
	case "last":
		q.last, err = time.ParseDuration(value)
		if err != nil || q.last <= 0 {
			return errors.New("give a duration above zero, such as 10s")
		}
	case "profile":
		q.profile = value
		if value != profileTime && value != profileHeap && value != profileBlock && value != profileIdle {
			return errors.New("choose time, heap, block or idle")
		}
	case "format":
		q.format = value
		if fileNames[value] == "" {
			return errors.New("choose pprof, perfetto or gpuprof")
		}
	case "trace":
		q.config.Trace, err = tracing.ParseFilter(value)
		if err == nil && q.config.Trace.IsZero() {
			return errors.New("the filter selects nothing")
		}
	case "stacks":
		q.config.Stacks, err = strconv.ParseBool(value)
		if err != nil {
			return errors.New("choose true or false")
		}
	default:
		return errors.New("unknown parameter: there are profile, seconds, last, format, trace and stacks")
	}
	return err
}
