//go:build cupti && linux && cgo

package cupti

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

const shortVariable = "GPUPROF_CUPTI_SHORT_RECORDS"

// wholeMax is the largest record that collector_short.c can make.
const wholeMax = 256

// wantsShort reads the variable once, because collector_short.c cannot go back.
var wantsShort = sync.OnceValues(func() (bool, error) {
	value := os.Getenv(shortVariable)
	wanted, err := strconv.ParseBool(cmp.Or(value, "0"))
	if err != nil {
		return false, capture.Errorf(backend.ErrInvalidConfig,
			"cupti: %s is %q: set it to 1 or 0", shortVariable, value)
	}
	return wanted, nil
})

// planShort comes last, when the plan has all its kinds.
func (r *release) planShort(p *plan) (notices []string, err error) {
	if wanted, err := wantsShort(); !wanted {
		return nil, err
	}
	// Later releases refuse some of the collector's other calls beside such records.
	if r.view.Newer || r.view.Release.Version != version132 {
		return []string{fmt.Sprintf("%s has no effect: it needs CUPTI 13.2, and this is %s.",
			shortVariable, r.name())}, nil
	}
	// These slow a program down far more than short records could speed it up, and are untried beside them.
	if p.metrics.count > 0 || p.pcs.period > 0 {
		return nil, capture.Errorf(backend.ErrUnsupported,
			"cupti: short records are for tracing only: unset %s for counters or PC sampling", shortVariable)
	}
	return nil, r.shorten(p)
}

func (r *release) shorten(p *plan) error {
	p.short = 1
	for _, k := range r.kinds {
		if !p.kinds[k.id].on || k.unlaunched {
			continue
		}
		if k.short == "" {
			return capture.Errorf(backend.ErrUnsupported,
				"cupti: record %s: it has no short records: leave it out of the filter, or unset %s",
				k.native, shortVariable)
		}
		p.kinds[k.id].form = r.shortForm(k)
	}
	return nil
}

// shortForm has the fields for the members that the decoder reads. It goes by their
// names: KERNEL_FIELD_GRID_X is gridX, and MEMORY_FIELD_OPERATION_TYPE is memoryOperationType.
func (r *release) shortForm(k *kind) shortForm {
	read := newKindDecoder(r.view, k, tracing.Selection{}).read
	for _, member := range clientFrees[k.name].members { // CUPTI may allocate these, asked or not
		f, _ := k.layout.Field(member)
		read = append(read, f)
	}
	form := shortForm{size: uint16(k.layout.Size)}
	for _, e := range r.view.Enum("CUpti_Activity" + k.short + "FieldIds") {
		record, field, _ := strings.Cut(strings.ReplaceAll(e.Name, "_", ""), "FIELD")
		i := slices.IndexFunc(read, func(f abi.Field) bool {
			name := f.Name[strings.LastIndex(f.Name, ".")+1:]
			return strings.EqualFold(name, field) || strings.EqualFold(name, record+field)
		})
		if i >= 0 {
			form.fields[form.count] = shortField{uint8(e.Value), uint8(read[i].Size), uint16(read[i].Offset)}
			form.count++
		}
	}
	return form
}
