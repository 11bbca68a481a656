package stacks

import (
	"github.com/google/pprof/profile"

	"github.com/gpuprof/gpuprof/tracing"
)

// IdleTime is the sample type of what AddIdle adds.
const IdleTime = "idle_time"

// idleSums says how a profile shows idle time.
type idleSums struct{ shown, isDefault bool }

// ShowIdle gives the profile the sample type IdleTime, and may make that its default.
func (s *Sum) ShowIdle(asDefault bool) { s.idle = idleSums{true, asDefault} }

// AddIdle adds nanoseconds for which one of a process's GPUs had no work. The cause becomes the innermost
// frame. The origin may be nil, and its labels are left out, as the time is no request's. It is for after Add.
func (s *Sum) AddIdle(process uint32, o *tracing.Origin, cause string, nanoseconds int64) {
	k := key{kind: idle, leaf: s.leafID(idle, cause), process: s.processes.of(process)}
	if o != nil {
		k.origin = s.originOf(o)
		k.origin.labels = 0
	}
	r := s.findWhole(&k, &s.room.idle)
	if r == nil {
		k.process = 0
		k.dropOrigins()
		r = s.unboundedRow(&k)
	}
	r.time += nanoseconds
}

func (i idleSums) addType(p *profile.Profile) {
	if i.shown {
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: IdleTime, Unit: "nanoseconds"})
	}
	if i.isDefault {
		p.DefaultSampleType = IdleTime
	}
}

func (i idleSums) appendValue(values []int64, r *row) []int64 {
	switch {
	case !i.shown:
		return values
	case r.kind != idle:
		return append(values, 0)
	}
	values[gpuTime] = 0
	return append(values, r.time)
}
