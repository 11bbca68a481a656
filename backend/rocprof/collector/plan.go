//go:build rocm && linux && cgo

package collector

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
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
)

// plan is what the collector is told to do.
type plan struct {
	operations                                [release.MaxKinds][release.MaxOperations]uint8
	buffered                                  [release.MaxKinds]bool
	threadTrace, stacks, counters, pcSampling bool
	counting                                  counting
}

type layout struct {
	kind, operation, phase, payload uint16
	result                          [release.MaxKinds]uint8
	before10                        bool
}

func layoutOf(r *release.Release) *layout {
	record, _ := r.View.Struct("rocprofiler_callback_tracing_record_t")
	l := &layout{
		kind: library.Offset(record, "kind"), operation: library.Offset(record, "operation"),
		phase:    library.Offset(record, "phase"),
		payload:  library.Offset(record, "payload"),
		before10: r.View.Release.Version < 10000,
	}
	for _, d := range r.View.Domains() {
		payload, _ := r.View.Struct(d.Record)
		for _, f := range payload.Fields {
			if strings.HasPrefix(f.Name, "retval.") && d.ID < release.MaxKinds {
				l.result[d.ID] = uint8(payload.Size - f.Offset)
			}
		}
	}
	return l
}

// work says which of the two kinds of GPU work s selects.
func work(s tracing.Selection) (kernels, copies bool) {
	has := func(domains ...tracing.Domain) bool {
		return slices.ContainsFunc(s.Domains(), func(d tracing.Domain) bool { return slices.Contains(domains, d) })
	}
	return has(tracing.Kernel, "rocm.kernel_dispatch"), has(tracing.Copy, "rocm.memory_copy")
}

func launchesFor(o *release.Operation, kernels, copies bool) bool {
	return o.Launches != "" && kernels || o.Launches == tracing.Copy && copies
}

// isHeard reports whether a listener with this filter hears of an operation.
func isHeard(o *release.Operation, calls tracing.Selection) bool {
	if o.Native.In(calls) {
		return true
	}
	isWork := o.Neutral.Domain == tracing.Kernel || o.Neutral.Domain == tracing.Copy
	if o.NeutralIn(calls) && !isWork {
		return true
	}
	if o.Launches == "" {
		return false
	}
	domains := calls.Domains()
	return launchesFor(o, slices.Contains(domains, tracing.Kernel), slices.Contains(domains, tracing.Copy))
}

func planCallbacks(r *release.Release, trace tracing.Selection, calls []tracing.Selection) (*plan, error) {
	p := new(plan)
	kernels, copies := work(trace)
	for _, k := range r.Kinds {
		if k.Buffered {
			if err := p.addBuffered(k, trace, calls); err != nil {
				return nil, err
			}
			continue
		}
		for id := range k.Operations {
			o, todo := &k.Operations[id], &p.operations[k.ID][id]
			set := func(condition bool, bits uint8) {
				if condition {
					*todo |= bits
				}
			}
			set(o.Native.In(trace) || o.NeutralIn(trace), doRecord)
			// Its end is known by its enqueue.
			set(k.Name == "kernel_dispatch" && o.Native.Domain != "" && kernels, doRecord)
			set(launchesFor(o, kernels, copies), doRecord|doLaunch)
			for _, one := range calls {
				set(isHeard(o, one), doNotify)
			}
			set(o.Text, doText)
			set(!k.IsAPI(), doPayload)
			set(o.Native.Operation == "roctxRangeStop", doArgument)
		}
	}
	return p, nil
}

var waitName = regexp.MustCompile(`^hip\w*Synchronize|^hip(Drv)?Memcpy`)

// planForDeath is for a process that may end without its exit handlers.
func planForDeath(r *release.Release, p *plan, trace tracing.Selection) {
	kernels, copies := work(trace)
	for _, k := range r.Kinds {
		for id, o := range k.Operations {
			name := string(o.Native.Operation)
			waits := o.Neutral.Domain == tracing.Runtime && waitName.MatchString(name) &&
				!strings.Contains(name, "Async")
			if waits && (kernels || copies) {
				p.operations[k.ID][id] |= doAwait
			}
		}
	}
}

func (p *plan) addBuffered(k *release.Kind, trace tracing.Selection, calls []tracing.Selection) error {
	for _, one := range calls {
		if slices.Contains(one.Domains(), k.Native) {
			return capture.Errorf(backend.ErrUnsupported,
				"rocprof: %s has no synchronous callbacks: select it for the buffered events", k.Native)
		}
	}
	if !slices.Contains(trace.Domains(), k.Native) {
		return nil
	}
	if strings.HasPrefix(k.Name, "kfd_") || k.Name == "page_migration" {
		kfd, err := os.OpenFile("/dev/kfd", os.O_RDWR, 0) // without it the SDK aborts the process
		if err != nil {
			return library.Unavailable("%s needs the kernel's driver: %v", k.Native, err)
		}
		defer kfd.Close() //nolint:errcheck // nothing was written
	}
	p.buffered[k.ID] = true
	return nil
}

// beyond returns something that p needs and reserved does not, or nothing.
func beyond(r *release.Release, p, reserved *plan) string {
	const heard = doRecord | doNotify
	for _, k := range r.Kinds {
		if k.Buffered && p.buffered[k.ID] && !reserved.buffered[k.ID] {
			return string(k.Native)
		}
		// The collector hears all of these kinds' operations, or none.
		whole := k.Name == "kernel_dispatch" || k.Name == "memory_allocation"
		if k.Buffered || k.Name == "code_object" || whole &&
			slices.ContainsFunc(reserved.operations[k.ID][:], func(todo uint8) bool { return todo&heard != 0 }) {
			continue
		}
		for id, o := range k.Operations {
			if p.operations[k.ID][id]&heard != 0 && reserved.operations[k.ID][id]&heard == 0 {
				return string(k.Native) + ":" + string(o.Native.Operation)
			}
		}
	}
	return ""
}
