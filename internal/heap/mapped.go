package heap

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

// MappingCalls are the driver's calls behind NVIDIA's mapped memory. No field of CUPTI's records tells
// that memory from the rest, and its manual does not promise a record of it.
var MappingCalls = []tracing.Operation{"cuMemCreate", "cuMemMap"}

// maxMappingCalls is how many such calls are remembered, until their records come.
const maxMappingCalls = 1 << 14

// Mappings follows the MappingCalls of a recording that has them. The zero Mappings has seen none.
type Mappings struct {
	calls, earlier    map[address]bool // by correlation id
	created, reported int
}

// Note takes any event.
func (m *Mappings) Note(e *tracing.Event) {
	if e.Domain != tracing.Driver || e.Result != 0 || e.Operation != MappingCalls[0] && e.Operation != MappingCalls[1] {
		return
	}
	if m.calls == nil || len(m.calls) == maxMappingCalls {
		m.calls, m.earlier = map[address]bool{}, m.calls
	}
	m.calls[address{e.Process, e.Correlation}] = true
	if e.Operation == MappingCalls[0] {
		m.created++
	}
}

// BlockOf is the function of that name, and also knows the blocks of those calls.
func (m *Mappings) BlockOf(e *tracing.Event) Block {
	b := BlockOf(e)
	if call := (address{e.Process, e.Correlation}); m.calls[call] || m.earlier[call] {
		m.reported++
		if b.Kind == Device {
			b.Kind = Mapped
		}
	}
	return b
}

// Missing returns a sentence if memory was created of which the vendor has reported none.
func (m *Mappings) Missing() string {
	if m.created == 0 || m.reported > 0 {
		return ""
	}
	return fmt.Sprintf("Mapped memory is missing: CUPTI gave no record for the calls of cuMemCreate, "+
		"of which there were %d.", m.created)
}
