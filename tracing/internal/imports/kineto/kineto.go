// Package kineto reads the Chrome trace JSON that PyTorch's profiler writes.
package kineto

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
)

// unixSince is a time, in 2001, that no clock counting from a boot reaches.
const unixSince = 1e18

var dropped = regexp.MustCompile(`Dropped \d+ activity records`)

// Parser reads the members of the file's outermost object, in any order.
type Parser struct {
	s     *jsonscan.Scanner
	trace *ingest.Trace
	event event

	// process is what the file says of all its processes.
	process   ingest.Process
	processes processes
	ranges    uint64 // of counters, so far
	// hasEvents says that the file is a Chrome trace, isKineto that Kineto wrote it.
	hasEvents, isKineto, hasCalls, hasGPU, otherVendor bool
	hasList                                            bool // of events, even if that is empty
	versioned                                          bool // as Kineto's files are, and many others
}

// NewParser returns a Parser that adds what it reads from s to t.
func NewParser(s *jsonscan.Scanner, t *ingest.Trace) *Parser {
	p := &Parser{s: s, trace: t, processes: newProcesses(t)}
	p.process.Vendor, p.process.Devices = tracing.CUDA, map[uint64]tracing.Device{}
	return p
}

// Member reads the value of a key, if that is of interest.
func (p *Parser) Member(key string) {
	s := p.s
	switch key {
	case "traceEvents":
		p.hasList = true
		for range s.Array() {
			p.hasEvents = p.hasEvents || s.Peek() == '{'
			p.readEvent()
		}
	case "deviceProperties", "computeProperties":
		p.isKineto = true
		for i := range s.Array() {
			p.readDevice(i)
		}
	case "baseTimeNanoseconds":
		p.trace.Base = s.Uint()
		if p.trace.Base > ingest.MaxTime {
			s.Fail(errors.New("baseTimeNanoseconds is out of range"))
		}
		p.trace.Unix = p.trace.Unix || p.trace.Base != 0
	case "distributedInfo":
		for range s.Member("rank") {
			rank, ok := jsonscan.Decimal(s.Text(), 0)
			p.process.Rank, p.process.HasRank = uint32(rank), ok
		}
	case "schemaVersion":
		p.versioned = true
	case "host_name":
		p.trace.Host = string(s.Text())
	case "roctracer_version", "rocprofiler-sdk_version", "hip_runtime_version":
		p.process.Vendor = tracing.ROCm
	case "WARNING", "ERROR":
		for range s.Array() {
			if text := s.Text(); dropped.Match(text) {
				p.trace.LostEvents = true
				p.trace.Notice(tracing.NoticeIncomplete, "Kineto says that CUPTI dropped records.")
			} else if bytes.Contains(text, []byte("Exceeded max GPU buffer count")) {
				p.trace.LostEvents = true
				p.trace.Notice(tracing.NoticeIncomplete, "Kineto ran out of buffers and stopped early: "+
					"profile fewer steps, or raise ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB.")
			}
		}
	}
}

func (p *Parser) readDevice(index int) {
	s, d := p.s, tracing.Device{Ordinal: uint32(index)}
	var major, minor uint64
	for key := range s.Object() {
		switch string(key) {
		case "id":
			d.Ordinal = uint32(p.number())
		case "name":
			d.Name = p.trace.Keep(s.Text())
		case "totalGlobalMem":
			d.Memory = p.number()
		case "numSms":
			d.Processors = uint32(p.number())
		case "computeMajor", "major":
			major = p.number()
		case "computeMinor", "minor":
			minor = p.number()
		}
	}
	if major > 0 {
		d.Architecture = fmt.Sprintf("sm_%d%d", major, minor)
	}
	if strings.HasPrefix(d.Name, "AMD ") {
		p.process.Vendor = tracing.ROCm
	}
	if p.trace.Reserve(128) {
		p.process.Devices[uint64(d.Ordinal)] = d
	}
}

// number is zero for what is no number, as where HIP's streams are pointers.
func (p *Parser) number() uint64 {
	n, _ := jsonscan.Decimal(p.s.Text(), 0)
	return n
}

// Recognised reports whether the file has shown that Kineto wrote it.
func (p *Parser) Recognised() bool { return p.isKineto || p.versioned && p.hasList }

// Finish describes the processes, or says why the file is no trace.
func (p *Parser) Finish() error {
	whole := p.s.Err() == nil
	switch {
	case !p.Recognised() && p.hasEvents:
		return ingest.UnknownKind("a Chrome trace that PyTorch's profiler did not write")
	case !p.Recognised(), whole && !p.hasList:
		return ingest.UnknownKind("JSON with no events of PyTorch's profiler or rocprofv3")
	case p.otherVendor:
		return ingest.UnknownKind("a PyTorch trace of an accelerator that is neither NVIDIA's nor AMD's")
	case whole && !p.hasGPU:
		p.noticeNoWork()
	}
	p.describeDevices()
	p.trace.TracesKernels = true
	p.processes.finish(p.process)
	return p.trace.Err()
}

func (p *Parser) noticeNoWork() {
	what := "A PyTorch trace"
	if p.process.HasRank {
		what = fmt.Sprintf("The PyTorch trace of rank %d", p.process.Rank)
	}
	if p.hasCalls {
		p.trace.Notice(tracing.NoticeNotRecorded, what+" has no GPU work.")
		return
	}
	p.trace.Notice(tracing.NoticeNotRecorded, what+" has no GPU work: if its process did use a GPU, "+
		"add ProfilerActivity.CUDA to the profiler's activities.")
}

// describeDevices finds a model for devices that the file does not list. On AMD,
// events number a GPU among the CPUs too, and deviceProperties among visible GPUs.
func (p *Parser) describeDevices() {
	models := map[tracing.Device]bool{}
	for key, d := range p.process.Devices {
		if p.process.Vendor == tracing.ROCm {
			d.Architecture = "" // Two of its three digits are known.
			p.process.Devices[key] = d
		}
		d.Ordinal = 0
		models[d], p.process.Model = true, d
	}
	if len(models) > 1 {
		p.process.Model = tracing.Device{}
	}
}
