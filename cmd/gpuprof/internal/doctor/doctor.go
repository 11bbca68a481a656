// Package doctor finds out what gpuprof can do on this machine, and why not.
//
// Each check runs in a process of its own. So a vendor library that crashes or
// hangs costs one finding, and each check can configure an SDK that allows that
// only once.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Doctor is how to run the checks.
type Doctor struct {
	// Program is the gpuprof command, whose "doctor --probe NAME" calls Probe.
	Program string
	// Timeout bounds each check.
	Timeout time.Duration
}

// section is the checks of one vendor, or of the agent.
type section struct {
	name string
	// tag is the build tag that brings its checks in.
	tag    string
	sdk    SDK
	checks []check
	// workload launches a few kernels on the first GPU.
	workload func() error
}

type check struct {
	name string
	// needs names an earlier check of the section, which must have passed.
	needs string
	// records says that passing shows that the vendor can record.
	records bool
	// doing says what the check does, in words that can follow "crashed while".
	doing string
	// remedy is for a failure that brings none of its own, such as a crash.
	remedy string
	run    func() Finding
}

// The files with build tags fill these in.
var (
	agentSection = &section{name: "agent", tag: "cupti,rocm"}
	cudaSection  = &section{name: "cuda", tag: "cupti", sdk: SDK{tracing.CUDA, "CUPTI", false, releasesIn("cupti.abi")}}
	rocmSection  = &section{
		name: "rocm", tag: "rocm", sdk: SDK{tracing.ROCm, "rocprofiler-sdk", false, releasesIn("rocprof.abi")},
	}
	sections = []*section{agentSection, cudaSection, rocmSection}
)

// Examine runs every check. It fails only if ctx ends.
func (d Doctor) Examine(ctx context.Context) (*Report, error) {
	r := &Report{Agent: d.examine(ctx, agentSection).Findings}
	for _, s := range []*section{cudaSection, rocmSection} {
		v := d.examine(ctx, s)
		r.Vendors = append(r.Vendors, v)
		r.CanRecord = r.CanRecord || v.CanRecord
	}
	return r, context.Cause(ctx)
}

func (d Doctor) examine(ctx context.Context, s *section) Vendor {
	v := Vendor{Name: s.name}
	if len(s.checks) == 0 {
		v.Findings = []Finding{{
			Check: "build", Status: Failed, Detail: "this gpuprof was built without it",
			Remedy: "use the release archive, or build for Linux with cgo and -tags " + s.tag,
		}}
	}
	for _, c := range s.checks {
		var f Finding
		satisfies := func(earlier Finding) bool { return earlier.Check == c.needs && earlier.passed() }
		if c.needs == "" || slices.ContainsFunc(v.Findings, satisfies) {
			f = d.inChild(ctx, s.name+"/"+c.name, c.doing)
		} else {
			f = Finding{Status: Skipped, Detail: fmt.Sprintf("needs %q to pass", c.needs)}
		}
		f.Check = c.name
		if f.Status == Failed && f.Remedy == "" {
			f.Remedy = c.remedy
		}
		v.Findings = append(v.Findings, f)
		v.CanRecord = v.CanRecord || c.records && f.passed()
	}
	return v
}
