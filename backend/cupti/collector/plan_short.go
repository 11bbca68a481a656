//go:build cupti && linux && cgo

package collector

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

const shortVariable = "GPUPROF_CUPTI_SHORT_RECORDS"

// wantsShort reads the variable once, because a process cannot go back to whole records.
var wantsShort = sync.OnceValues(func() (bool, error) {
	value := os.Getenv(shortVariable)
	wanted, err := strconv.ParseBool(cmp.Or(value, "0"))
	if err != nil {
		return false, library.Invalid("%s is %q: set it to 1 or 0", shortVariable, value)
	}
	return wanted, nil
})

// addShortRecords must come after the plan has all its kinds.
func (b builder) addShortRecords() ([]tracing.Notice, error) {
	if wanted, err := wantsShort(); !wanted {
		return nil, err
	}
	// Later releases refuse some of the collector's other calls beside such records.
	if b.View.Newer || b.View.Release.Version != tables.Version132 {
		text := fmt.Sprintf("%s has no effect: it needs CUPTI 13.2, and this is %s.", shortVariable, b.Name())
		return []tracing.Notice{{Code: tracing.NoticeSetup, Text: text}}, nil
	}
	// These slow a program down far more than short records could speed it up, and are untried beside them.
	if b.plan.Metrics.Count > 0 || b.plan.PCs.Period > 0 {
		return nil, library.Unsupported(
			"short records are for tracing only: unset %s for counters or PC sampling", shortVariable)
	}
	return nil, b.shorten()
}

func (b builder) shorten() error {
	b.plan.ShortRecords = true
	for _, k := range b.Kinds {
		if !b.plan.Kinds[k.ID].On || k.Unlaunched {
			continue
		}
		if k.Short == "" {
			return library.Unsupported("record %s: it has no short records: leave it out of the filter, or unset %s",
				k.Native, shortVariable)
		}
		b.plan.Kinds[k.ID].Form = b.shortForm(k)
	}
	return nil
}

// shortForm has the fields for the members that the decoder reads. It goes by their
// names: KERNEL_FIELD_GRID_X is gridX, and MEMORY_FIELD_OPERATION_TYPE is memoryOperationType.
func (b builder) shortForm(k *release.Kind) wire.ShortForm {
	read := decoder.MembersRead(b.View, k)
	for _, member := range clientFrees[k.Name].members { // CUPTI may allocate these, asked or not
		f, _ := k.Layout.Field(member)
		read = append(read, f)
	}
	form := wire.ShortForm{Size: uint16(k.Layout.Size)}
	for _, e := range b.View.Enum("CUpti_Activity" + k.Short + "FieldIds") {
		record, field, _ := strings.Cut(strings.ReplaceAll(e.Name, "_", ""), "FIELD")
		i := slices.IndexFunc(read, func(f abi.Field) bool {
			name := f.Name[strings.LastIndex(f.Name, ".")+1:]
			return strings.EqualFold(name, field) || strings.EqualFold(name, record+field)
		})
		if i >= 0 {
			form.Fields[form.Count] = wire.ShortField{
				ID: uint8(e.Value), Size: uint8(read[i].Size), Offset: uint16(read[i].Offset),
			}
			form.Count++
		}
	}
	return form
}
