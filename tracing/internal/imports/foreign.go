package imports

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/source"
)

// Each kind of file is named with the next step, after a colon.
const (
	nsysExport = "run nsys export --type sqlite REPORT.nsys-rep, and give the .sqlite file"
	recordAnew = "record the program with gpuprof record"
	proton     = "a profile of Triton's Proton (hatchet), which has totals and no events: " +
		"open it with proton-viewer, or " + recordAnew
	ncuStep = ", which has metrics and no timeline: open the report with ncu-ui, or " + recordAnew + " --counters"
)

// signatures has kinds of file by how they begin. No key begins another.
var signatures = map[string]string{
	"NVIDIA Tegra Profiler Report": "an Nsight Systems report: " + nsysExport,
	"NVR\x00":                      "an Nsight Compute report" + ncuStep,
	"\x89HDF\r\n":                  "an HDF5 file: if Nsight Systems exported it, " + nsysExport,
	"ARROW1":                       "an Arrow file: if Nsight Systems exported it, " + nsysExport,
	"PAR1":                         "a Parquet file: give the trace that it was exported from",
	"\x92\x83\xa5frame":            proton, // in MessagePack
	"PERFILE2":                     "a perf.data file: open it with perf report",
	"\x7fELF":                      "an ELF binary: to profile a program, run gpuprof record -- PROGRAM",
	"PK\x03\x04":                   "a zip archive or a workbook: unpack it, or save the sheet as CSV",
	"\xd0\xcf\x11\xe0":             "an Excel workbook: save the sheet as CSV",
	"\x1f\x8b":                     "a gzip file within another: unpack it once",
	"\x28\xb5\x2f\xfd":             "a zstd file: unpack it",
	"\xfd7zXZ":                     "an xz file: unpack it",
	"BZh":                          "a bzip2 file: unpack it",
	"\xff\xfe":                     "UTF-16 text: save it as UTF-8",
	"\xfe\xff":                     "UTF-16 text: save it as UTF-8",
}

type pattern struct {
	*regexp.Regexp
	kind string
}

// sureTexts match only files that gpuprof does not read, though some of those begin as JSON does.
// Nsight Compute's output can come after the program's own.
var sureTexts = []pattern{
	{regexp.MustCompile(`(?m)^==PROF== |^"?ID\W+Process ID\W+Process Name\b`),
		"the output of Nsight Compute" + ncuStep},
	{regexp.MustCompile(`^\s*\[\s*\{\s*("children"\s*:\s*\[\s*(\]\s*,|\{)\s*)*"frame"\s*:\s*\{`), proton},
	{regexp.MustCompile(`^\s*\[(\s*\{\s*"children"\s*:\s*\[){12}`), proton}, // too deep for a frame to show
	{regexp.MustCompile(`^\{"(Type":\d+,"\w+Event"|type":"String","id"|data":\[.*\n\{"Type":\d)`),
		"a JSON export of Nsight Systems: " + nsysExport},
}

// likelyTexts name text that has no header of rocprofv3's.
var likelyTexts = []pattern{
	{regexp.MustCompile(`Calls\W+TotalDurationNs`),
		"rocprofv3's statistics, which have no events: give its *_trace.csv files"},
	{regexp.MustCompile(`Logical_Node_Id|Cpu_Cores_Count`),
		"rocprofv3's agent_info.csv, which has no events: give its *_trace.csv files"},
	{regexp.MustCompile(`(?s)KernelName.*(BeginNs|gpu-id)|Kernel_Name.*Arch_VGPR`),
		"a CSV file of rocprof or rocprofv2: record with rocprofv3"},
	{regexp.MustCompile(`(Total Time|Duration) \(ns\)`), "a table of Nsight Systems' nsys stats: " + nsysExport},
	{regexp.MustCompile(`Metric Name\W+Metric Unit|Warp Stall Sampling|\b(sm|gpu|dram|launch)__[a-z]+`),
		"the output of Nsight Compute" + ncuStep},
	{regexp.MustCompile(`rocpd_package_version`),
		"the index of a package of rocpd's: give the .db files that it lists"},
	{regexp.MustCompile(`^version https://git-lfs`), "a Git LFS pointer: run git lfs pull"},
	{regexp.MustCompile(`^\s*<`), "HTML or XML: if it is a download, fetch the raw file"},
}

func firstMatch(patterns []pattern, head []byte) string {
	for _, p := range patterns {
		if p.Match(head) {
			return p.kind
		}
	}
	return ""
}

// foreignKind names a file that is surely of no format that is read, or returns "".
func foreignKind(f *source.File) string {
	if f.Database != nil {
		return databaseKind(f.Database)
	}
	for signature, kind := range signatures {
		if bytes.HasPrefix(f.Head, []byte(signature)) {
			return kind
		}
	}
	const tarSignatureAt = 257
	if len(f.Head) > tarSignatureAt && bytes.HasPrefix(f.Head[tarSignatureAt:], []byte("ustar")) {
		return "a tar archive: unpack it"
	}
	if isXPlane(f.Head) {
		return "an xplane profile of XProf, as JAX and TensorFlow write: open it with xprof, or " + recordAnew
	}
	if kind := firstMatch(sureTexts, f.Head); kind != "" || f.IsText() {
		return kind
	}
	return protobufKind(f.Head)
}

// refuse returns the error for a file that no format recognises.
func refuse(f *source.File) error {
	if kind := foreignKind(f); kind != "" {
		return ingest.Foreign(kind)
	}
	if len(bytes.TrimSpace(f.Head)) == 0 {
		return ingest.UnknownKind("an empty file")
	}
	return ingest.UnknownKind(fmt.Sprintf("a binary file, beginning %.16q", f.Head))
}

// refuseText returns the error for text that has no header of rocprofv3's.
func refuseText(head []byte) error {
	if kind := firstMatch(likelyTexts, head); kind != "" {
		return ingest.Foreign(kind)
	}
	line, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return ingest.UnknownKind(fmt.Sprintf("text without the header of a rocprofv3 trace, beginning %.60q", line))
}

// withFormats follows an UnknownKind with the files that are read.
func withFormats(err error) error {
	if _, unknown := errors.AsType[ingest.UnknownKind](err); !unknown {
		return err
	}
	names := []string{"its own traces"}
	for _, f := range formats {
		names = append(names, f.name)
	}
	return fmt.Errorf("%w. gpuprof reads %s", err, strings.Join(names, "; "))
}

func databaseKind(db *database.DB) string {
	switch {
	case db.HasPrefix("rocpd_info_"):
		return "an SQLite database of rocprofv3's (rocpd) that has lost its tables of events: " +
			"give the file as rocprofv3 or rocpd merge wrote it"
	case db.HasPrefix("rocpd_"):
		return "an SQLite database of AMD's rpd tracer: " + recordAnew + ", or with rocprofv3 --output-format json"
	case db.Has("StringTable") && db.HasPrefix("CUPTI_ACTIVITY_KIND_"):
		return "an SQLite database of nvprof's: " + recordAnew + ", or with Nsight Systems"
	}
	return "an SQLite database with none of Nsight Systems' tables or rocprofv3's: " +
		"give rocprofv3's *_results.db, or " + nsysExport
}

// planeName begins the name of a plane, which is a host or a device.
var planeName = regexp.MustCompile(`^(/host:|/device:|Task Environment)`)

// isXPlane looks for the name of the first plane, which follows that plane's id.
func isXPlane(head []byte) bool {
	const planesField, idField, nameField = 1, 1, 2
	planes, isPlanes := bytes.CutPrefix(head, protowire.AppendTag(nil, planesField, protowire.BytesType))
	_, lengthSize := protowire.ConsumeVarint(planes)
	if !isPlanes || lengthSize < 0 {
		return false
	}
	plane := planes[lengthSize:]
	if number, kind, size := protowire.ConsumeField(plane); number == idField && kind == protowire.VarintType {
		plane = plane[size:]
	}
	rest, isName := bytes.CutPrefix(plane, protowire.AppendTag(nil, nameField, protowire.BytesType))
	name, _ := protowire.ConsumeBytes(rest)
	return isName && planeName.Match(name)
}

// protobufKind goes by the outermost fields. Perfetto has only packets, in field 1.
// Of pprof's 15 fields, a sample type is in 1, and the others soon follow.
func protobufKind(head []byte) string {
	var packets, others int
	for len(head) > 0 {
		number, kind, size := protowire.ConsumeField(head)
		if size < 0 {
			break // at the end of head
		}
		switch {
		case number == 1 && kind == protowire.BytesType:
			packets++
		case number > 15 || kind != protowire.BytesType && kind != protowire.VarintType:
			return ""
		default:
			others++
		}
		head = head[size:]
	}
	switch {
	case packets == 0:
		return ""
	case others == 0:
		return "a Perfetto trace, which gpuprof writes and does not read: open it at ui.perfetto.dev"
	}
	return "a pprof profile: open it with go tool pprof"
}
