package stalls

import "github.com/gpuprof/gpuprof/tracing"

// Count returns how many samples a value stands for. A file can hold any number there, so one that no
// GPU could have counted gives zero.
func Count(v tracing.CounterValue) uint64 {
	const most = 1 << 40
	if v.Value >= 1 && v.Value <= most {
		return uint64(v.Value)
	}
	return 0
}

// Total returns how many samples an event of the domain PCSample holds.
func Total(e *tracing.Event) (n uint64) {
	for _, v := range e.Counters {
		n += Count(v)
	}
	return n
}

// Place is what a sample's Fields say of its source.
type Place struct {
	File   string
	Line   int64
	NoLine string
}

// PlaceOf reads the Fields of an event of the domain PCSample.
func PlaceOf(e *tracing.Event) (p Place) {
	for _, f := range e.Fields {
		switch f.Name {
		case FileField:
			p.File = f.Text
		case LineField:
			p.Line = f.Value
		case NoLineField:
			p.NoLine = f.Text
		}
	}
	return p
}
