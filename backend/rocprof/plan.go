//go:build rocm && linux && cgo

package rocprof

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// These and the types below are those of collector.h.
const (
	doRecord = 1 << iota
	doNotify
	doLaunch
	doText
	doPayload
	doArgument
	doAwait
	doForetell
)

// plan is what the collector is told to do.
type plan struct {
	operations                                [planKinds][planOperations]uint8
	buffered                                  [planKinds]bool
	threadTrace, stacks, counters, pcSampling bool
	counting                                  counting
}

type layout struct {
	kind, operation, phase, payload uint16
	result                          [planKinds]uint8
	before10                        bool
}

func (r *release) layout() *layout {
	record, _ := r.view.Struct("rocprofiler_callback_tracing_record_t")
	l := &layout{
		kind: offset(record, "kind"), operation: offset(record, "operation"), phase: offset(record, "phase"),
		payload:  offset(record, "payload"),
		before10: r.view.Release.Version < 10000,
	}
	for _, d := range r.view.Domains() {
		payload, _ := r.view.Struct(d.Record)
		for _, f := range payload.Fields {
			if strings.HasPrefix(f.Name, "retval.") && d.ID < planKinds {
				l.result[d.ID] = uint8(payload.Size - f.Offset)
			}
		}
	}
	return l
}

// work says which of the two kinds of GPU work s selects.
func (r *release) work(s tracing.Selection) (kernels, copies bool) {
	has := func(domains ...tracing.Domain) bool {
		return slices.ContainsFunc(s.Domains(), func(d tracing.Domain) bool { return slices.Contains(domains, d) })
	}
	return has(tracing.Kernel, "rocm.kernel_dispatch"), has(tracing.Copy, "rocm.memory_copy")
}

func (o *operation) launchesFor(kernels, copies bool) bool {
	return o.launches != "" && kernels || o.launches == tracing.Copy && copies
}

func (r *release) plan(trace, calls tracing.Selection, threadTrace bool) (*plan, error) {
	p := &plan{threadTrace: threadTrace}
	kernels, copies := r.work(trace)
	hearKernels, hearCopies := slices.Contains(calls.Domains(),
		tracing.Kernel), slices.Contains(calls.Domains(), tracing.Copy)
	for _, k := range r.kinds {
		if k.buffered {
			if err := p.addBuffered(k, trace, calls); err != nil {
				return nil, err
			}
			continue
		}
		for id := range k.operations {
			o, todo := &k.operations[id], &p.operations[k.id][id]
			set := func(condition bool, bits uint8) {
				if condition {
					*todo |= bits
				}
			}
			isWork := o.neutral.Domain == tracing.Kernel || o.neutral.Domain == tracing.Copy
			set(o.native.In(trace) || o.neutralIn(trace), doRecord)
			// Its end is known by its enqueue.
			set(k.name == "kernel_dispatch" && o.native.Domain != "" && kernels, doRecord)
			set(o.launchesFor(kernels, copies), doRecord|doLaunch)
			set(o.native.In(calls) || o.neutralIn(calls) && !isWork || o.launchesFor(hearKernels, hearCopies), doNotify)
			set(o.text, doText)
			set(!k.isAPI(), doPayload)
			set(o.native.Operation == "roctxRangeStop", doArgument)
		}
	}
	return p, nil
}

var waitName = regexp.MustCompile(`^hip\w*Synchronize|^hip(Drv)?Memcpy`)

// planForDeath is for a process that may end without its exit handlers.
func (r *release) planForDeath(p *plan, trace tracing.Selection) {
	kernels, copies := r.work(trace)
	for _, k := range r.kinds {
		for id, o := range k.operations {
			switch name := string(o.native.Operation); {
			case k.name == "kernel_dispatch", k.name == "memory_copy":
				p.operations[k.id][id] |= doForetell
			case (kernels || copies) && o.neutral.Domain == tracing.Runtime && waitName.MatchString(name) &&
				!strings.Contains(name, "Async"):
				p.operations[k.id][id] |= doAwait
			}
		}
	}
}

func (p *plan) addBuffered(k *kind, trace, calls tracing.Selection) error {
	if slices.Contains(calls.Domains(), k.native) {
		return capture.Errorf(backend.ErrUnsupported,
			"rocprof: %s has no synchronous callbacks: select it for the buffered events", k.native)
	}
	if !slices.Contains(trace.Domains(), k.native) {
		return nil
	}
	if strings.HasPrefix(k.name, "kfd_") || k.name == "page_migration" {
		kfd, err := os.OpenFile("/dev/kfd", os.O_RDWR, 0) // without it the SDK aborts the process
		if err != nil {
			return unavailable("%s needs the kernel's driver: %v", k.native, err)
		}
		defer kfd.Close() //nolint:errcheck // nothing was written
	}
	p.buffered[k.id] = true
	return nil
}

// beyond returns something that p needs and reserved does not, or nothing.
func (r *release) beyond(p, reserved *plan) string {
	const heard = doRecord | doNotify
	for _, k := range r.kinds {
		if k.buffered && p.buffered[k.id] && !reserved.buffered[k.id] {
			return string(k.native)
		}
		// The collector hears all of these kinds' operations, or none.
		whole := k.name == "kernel_dispatch" || k.name == "memory_allocation"
		if k.buffered || k.name == "code_object" || whole &&
			slices.ContainsFunc(reserved.operations[k.id][:], func(todo uint8) bool { return todo&heard != 0 }) {
			continue
		}
		for id, o := range k.operations {
			if p.operations[k.id][id]&heard != 0 && reserved.operations[k.id][id]&heard == 0 {
				return string(k.native) + ":" + string(o.native.Operation)
			}
		}
	}
	return ""
}
