package imports_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/protowire"
)

// xplane returns an XSpace of one plane, which has an id unless that is zero.
func xplane(id uint64, name string, size int) string {
	var plane []byte
	if id != 0 {
		plane = protowire.AppendVarint(protowire.AppendTag(plane, 1, protowire.VarintType), id)
	}
	plane = protowire.AppendString(protowire.AppendTag(plane, 2, protowire.BytesType), name)
	plane = protowire.AppendBytes(protowire.AppendTag(plane, 3, protowire.BytesType), make([]byte, size))
	return string(protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), plane))
}

func TestARefusalNamesTheKindAndTheNextStep(t *testing.T) {
	const (
		ncuHeader  = `"ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream",`
		ncuDetails = ncuHeader + `"Section Name","Metric Name","Metric Unit","Metric Value"` + "\n"
		frame      = `"frame": {"name": "ROOT", "type": "function"}, "metrics": {}`
		nsysExport = "nsys export --type sqlite"
		formats    = "gpuprof reads its own traces; Nsight Systems' SQLite exports; "
	)
	for _, c := range []struct {
		kind, step string
		files      []string
	}{
		{"an Nsight Systems report", nsysExport, []string{"NVIDIA Tegra Profiler Report 2025\x00"}},
		{"nsys stats", nsysExport, []string{"Time (%),Total Time (ns),Instances,Avg (ns),Name\n"}},
		{"JSON export of Nsight Systems", nsysExport, []string{`{"Type":79,"CudaEvent":{"startNs":"1"}}`}},
		{"an HDF5 file", nsysExport, []string{"\x89HDF\r\n\x1a\n\x00\x00\x00\x00\x00\x00\x00\x00"}},
		{"Nsight Compute", "ncu-ui", []string{
			"NVR\x00\x02", ncuDetails, "\ufeff" + strings.ReplaceAll(ncuDetails, `","`, ";"),
			ncuHeader + `"gpu__time_duration.sum"` + "\n",
			"[Vector addition of 50000 elements]\n==PROF== Connected to process 7\n" + ncuDetails,
			`"Address","Source","Warp Stall Sampling (All Samples)"` + "\n",
		}},
		{"xplane profile of XProf", "open it with xprof", []string{
			xplane(0, "/host:metadata", 10), xplane(1, "/device:GPU:0", 1<<20), xplane(0, "/host:CPU", 110),
		}},
		{"Proton (hatchet)", "proton-viewer", []string{
			"[{" + frame + "}]", `[{"children": [], ` + frame + `}, {"CUDA": {}}]`,
			"\n[\n {\n \"children\": [\n {\n \"children\": [],\n" + frame + "}]," + frame + "}]",
			"[" + strings.Repeat(`{"children": [`, 2000), "\x92\x83\xa5frame\x82\xa4name",
		}},
		{"rocprofv3's (rocpd)", "as rocprofv3 or rocpd merge",
			[]string{sqlite(t, "CREATE TABLE rocpd_info_agent (id)")}},
		{"a package of rocpd's", ".db files", []string{"rocprofiler-sdk:\n  rocpd:\n    rocpd_package_version: 1\n"}},
		{"rpd tracer", "gpuprof record", []string{
			sqlite(t, "CREATE TABLE rocpd_op (id); CREATE TABLE rocpd_string (id); CREATE TABLE rocpd_metadata (id)"),
		}},
		{"nvprof", "gpuprof record", []string{sqlite(t, "CREATE TABLE StringTable (id); CREATE TABLE @KERNEL (id)")}},
		{"none of Nsight Systems' tables", nsysExport, []string{sqlite(t, "CREATE TABLE cookies (id)")}},
		{"a binary file", formats, []string{"\x00\x01\x02"}},
		{"text without the header", formats, []string{"a,b\n"}},
		{"a Chrome trace", formats, []string{`[{"children": [], "name": "a tree"}]`}},
	} {
		for _, file := range c.files {
			for _, message := range []string{refusal(t, file), refusal(t, gzipped(file))} {
				assert.Contains(t, message, c.kind)
				assert.Contains(t, message, c.step)
			}
		}
	}
}
