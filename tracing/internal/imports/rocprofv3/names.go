// Package rocprofv3 reads the databases (rocpd), the JSON and the CSV files of AMD's rocprofv3.
package rocprofv3

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// records adds to a trace what all three formats hold.
type records struct {
	*ingest.Trace
	// flags remembers those of each counter.
	flags map[ingest.Text]tracing.Flags
}

func newRecords(t *ingest.Trace) *records { return &records{t, map[ingest.Text]tracing.Flags{}} }

// add counts a record whose times make no sense, and reports whether it kept it.
func (t *records) add(r *ingest.Record) bool {
	if r.Flags&ingest.DescribesObjects == 0 && (r.Start == 0 || r.End < r.Start || r.End > ingest.MaxTime) {
		t.Untimed(r)
		return false
	}
	t.Add(r)
	return true
}

// addCounted is add for a kernel that has counters, which older releases do not time.
func (t *records) addCounted(r *ingest.Record) bool {
	if r.Start == 0 && r.End == 0 {
		r.Flags |= ingest.DescribesObjects
		t.Notice(tracing.NoticeDetailLost,
			"The counters come without times, so a kernel has a duration only if it was traced as well.")
	}
	return t.add(r)
}

type counterValue struct {
	id  uint64
	sum float64 // over the chip's units
}

// sums adds up the values of one kernel's counters.
type sums struct {
	values  []counterValue
	indexes map[uint64]int // in values, by id
}

func (s *sums) reset() {
	s.values = s.values[:0]
	clear(s.indexes)
}

func (s *sums) add(v counterValue) {
	if s.indexes == nil {
		s.indexes = map[uint64]int{}
	}
	if i, ok := s.indexes[v.id]; ok {
		s.values[i].sum += v.sum
	} else if len(s.values) <= ingest.MaxCounters { // One more makes for a notice.
		s.indexes[v.id] = len(s.values)
		s.values = append(s.values, v)
	}
}

// named makes up a name where the file has none, as when it is cut before its tables.
func (t *records) named(name ingest.Text, what string, number uint64) ingest.Text {
	if name != 0 {
		return name
	}
	t.Notice(tracing.NoticeDetailLost, "The file lacks some names, and numbers stand for them.")
	return t.Text(fmt.Sprintf("%s_%d", what, number))
}

// setCall goes by the SDK's name for a kind of record, as package rocprof does.
func (t *records) setCall(r *ingest.Record, kind, operation string) {
	r.Operation = t.Text(operation)
	switch {
	case strings.HasPrefix(kind, "HIP_RUNTIME_API"):
		r.Kind = ingest.Runtime
	case strings.HasPrefix(kind, "HSA_"):
		r.Kind = ingest.Driver
	default:
		r.Kind, r.Detail = ingest.Native, t.Text("rocm."+strings.ToLower(strings.TrimSuffix(kind, "_EXT")))
	}
}

// setMarker takes ROCTx's function, where the file has it. A range that any thread can
// end is no region.
func (t *records) setMarker(r *ingest.Record, function string, text ingest.Text) {
	r.Kind, r.Name = ingest.Range, text
	switch {
	case function == "roctxMarkA", function == "" && r.Start == r.End:
		r.Kind, r.Operation, r.End = ingest.Marker, t.Operation(tracing.Mark), min(r.Start, r.End)
	case function == "roctxRangeStartA", function == "roctxProcessRangeA", r.Thread == 0:
		r.Kind, r.Operation = ingest.Marker, t.Operation(tracing.Range)
	}
}

// setCopy puts a copy on its source, unless that is the host.
func (t *records) setCopy(r *ingest.Record, direction string, from, to uint64) {
	operation := tracing.Other
	r.Kind, r.Device, r.Flags = ingest.Copy, from, tracing.HasDevice
	switch strings.TrimPrefix(direction, "MEMORY_COPY_") {
	case "HOST_TO_DEVICE":
		operation, r.Device = tracing.HostToDevice, to
	case "DEVICE_TO_HOST":
		operation = tracing.DeviceToHost
	case "DEVICE_TO_DEVICE":
		operation = tracing.DeviceToDevice
		if from != to {
			operation = tracing.PeerToPeer
		}
	case "HOST_TO_HOST":
		operation, r.Device, r.Flags = tracing.HostToHost, 0, 0
	}
	r.Operation = t.Operation(operation)
}

func (t *records) setMemory(r *ingest.Record, name string) {
	operation := tracing.Other
	if strings.HasSuffix(name, "ALLOCATE") {
		operation = tracing.Allocate
	} else if strings.HasSuffix(name, "FREE") {
		operation = tracing.Free
	}
	r.Kind, r.Operation = ingest.Memory, t.Operation(operation)
}

func address(hex string) uint64 {
	n, _ := strconv.ParseUint(hex, 0, 64) // Zero is unknown.
	return n
}

// setShape takes a grid that is counted in threads.
func setShape(r *ingest.Record, grid, block [3]uint64) {
	for i, size := range block {
		r.Block[i] = uint32(size)
		if size != 0 {
			r.Grid[i] = uint32((grid[i] + size - 1) / size)
		}
	}
}

// readShape reads the columns that a CSV file and a database both have for a kernel's shape.
func readShape(r *ingest.Record, column func(name string) uint64) {
	setShape(r, [3]uint64{column("grid_size_x"), column("grid_size_y"), column("grid_size_z")},
		[3]uint64{column("workgroup_size_x"), column("workgroup_size_y"), column("workgroup_size_z")})
}

// kernelName is the kernel's symbol, given that of its descriptor.
func kernelName(symbol string) string { return strings.TrimSuffix(symbol, ".kd") }

// The files do not say which counters add up. By AMD's names, those of the hardware do,
// and of the derived ones in camel case only a few.
var (
	rateName  = regexp.MustCompile(`_(avr|min|max)$|UTIL|PERCENT|_RATE|BANDWIDTH|^[^_]*[a-z][^_]*$`)
	totalName = regexp.MustCompile(`^(FetchSize|WriteSize|Wavefronts|MemWrites32B|MfmaFlops.*)$`)
)

// addCounter adds one value of a kernel's counter. Code stands for its name if that is zero.
func (t *records) addCounter(kernel *ingest.Record, name ingest.Text, code uint64, value float64) {
	t.Add(&ingest.Record{
		Kind: ingest.Counter, Flags: ingest.DescribesObjects | t.counterFlags(name), Process: kernel.Process,
		Correlation: kernel.Correlation, Dispatch: kernel.Dispatch, Name: name, Code: code,
		Value: math.Float64bits(value),
	})
}

func (t *records) counterFlags(counter ingest.Text) tracing.Flags {
	flags, ok := t.flags[counter]
	if !ok {
		if name := t.String(counter); rateName.MatchString(name) && !totalName.MatchString(name) {
			flags = ingest.Rate
		}
		t.flags[counter] = flags
	}
	return flags
}

// stallReason is spelt as package rocprof spells it.
func stallReason(issued bool, name string) string {
	name = strings.TrimPrefix(name, "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_")
	switch {
	case issued:
		return "issued"
	case name == "" || name == "NONE":
		return "unknown"
	}
	return strings.ToLower(name)
}

// setPlace reads an instruction's comment: "file:line", and after arrows the calls that
// it was inlined into.
func (t *records) setPlace(r *ingest.Record, comment string) {
	comment, _, _ = strings.Cut(comment, " -> ")
	colon := strings.LastIndexByte(comment, ':')
	line, err := strconv.ParseUint(comment[colon+1:], 10, 31)
	switch {
	case strings.HasPrefix(comment, "Unrecognized code object"):
		r.Detail = t.Text(unknownCode)
	case err != nil || colon < 1 || line == 0:
		r.Detail = t.Text(stalls.NoLineTable)
	default:
		r.Detail, r.Value = t.Text(comment[:colon]), line
	}
}

const unknownCode = "rocprofv3 did not know its code object"
