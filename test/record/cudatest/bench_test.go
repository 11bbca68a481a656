//go:build cupti && linux && cgo

package cudatest

import (
	"slices"
	"testing"
)

// figures holds each round's results by unit. The host's speed differs from one
// process to the next, so a round compares two fresh ones, and medians count.
type figures map[string][]float64

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

func (f figures) report(b *testing.B) {
	for unit, values := range f {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
		b.Logf("%s ranged from %.3f to %.3f", unit, values[0], values[len(values)-1])
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkStart reports the time added before a program's first kernel has run.
func BenchmarkStart(b *testing.B) {
	command := host(b, "init empty=1 sync clock")
	milliseconds := func(command []string) float64 {
		p := prepare(b, command)
		began := now(b)
		return (p.start().finish().number("clock") - float64(began)) / 1e6
	}
	f := figures{}
	for b.Loop() {
		alone := milliseconds(command)
		f.add("alone-ms", alone)
		f.add("added-ms", milliseconds(recorded(b, command))-alone)
	}
	f.report(b)
}

// BenchmarkMillion reports, after a million launches, the peak of resident memory
// that is added to the program, and the time from its call of exit until gpuprof
// has ended. Much of that time is the driver's, and passes without gpuprof too.
func BenchmarkMillion(b *testing.B) {
	command := host(b, "init empty=1000000 sync status=VmHWM clock")
	measure := func(command []string) (p *process, exitMilliseconds, peakMiB float64) {
		p = start(b, command).finish()
		ended := now(b)
		return p, (float64(ended) - p.number("clock")) / 1e6, p.number("VmHWM:") / 1024
	}
	f := figures{}
	for b.Loop() {
		_, aloneExit, alonePeak := measure(command)
		p, exit, peak := measure(recorded(b, command))
		f.add("exit-ms", exit)
		f.add("exit-added-ms", exit-aloneExit)
		f.add("added-MiB", peak-alonePeak)
		lost := p.trace().Lost
		f.add("lost", float64(lost.Dropped+lost.Untimed))
	}
	f.report(b)
}
