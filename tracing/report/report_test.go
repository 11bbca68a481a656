package report_test

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/report"
)

func open(t *testing.T, data []byte) tracing.Reader {
	r, err := load.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	return r
}

func TestEveryFormatTakesTheWindowAndTheName(t *testing.T) {
	for format, want := range map[report.Format]string{
		report.Table: "Window:   from 1µs", report.JSON: `"name": "softmax"`, report.CSV: "\nsoftmax,1,1000,",
		report.HTML: `"cells":["softmax",1000,`,
	} {
		var text strings.Builder
		s, err := report.Write(&text, recording(3000), report.Options{
			Format: format, From: 1000, Name: regexp.MustCompile("soft|gemm"),
		})
		require.NoError(t, err)
		assert.Contains(t, text.String(), want)
		assert.Equal(t, []report.Row{{Name: "softmax", Count: 1, Total: 1000, Median: 1000, P99: 1000}}, s.Rows, format)
		assert.EqualValues(t, 2000, s.Devices[0].Busy, format)
	}
}

func TestWrongOptionsAreNamed(t *testing.T) {
	for want, o := range map[string]report.Options{
		`unknown By "stream"`: {By: "stream"}, `unknown Format "xml"`: {Format: "xml"},
		"not after its start": {From: 2, To: 1},
	} {
		_, err := report.Write(io.Discard, recording(1), o)
		assert.ErrorContains(t, err, want)
	}
	_, err := report.WriteDiff(io.Discard, recording(1), recording(1), report.DiffOptions{Format: report.HTML})
	assert.ErrorContains(t, err, `unknown Format "html"`)
}

func TestACutFileIsIncompleteAndPassesNoGate(t *testing.T) {
	whole := tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, tracing.Batch{
		Events: []tracing.Event{{Domain: tracing.Kernel, End: 5}},
	})
	cut := whole[:len(whole)-1]
	s, err := report.Write(io.Discard, open(t, cut), report.Options{})
	require.NoError(t, err)
	assert.EqualValues(t, 5, s.KernelTime)
	assert.False(t, s.Lost.Complete())
	d, err := report.WriteDiff(io.Discard, open(t, whole), open(t, cut), report.DiffOptions{})
	require.NoError(t, err)
	assert.ErrorContains(t, d.Gate(100), "the new trace is INCOMPLETE")
}

func TestOneModelOnTwoVendors(t *testing.T) {
	qwen := func(gpu string) tracing.Reader {
		return open(t, sdktest.ReadShared(t, "traces/kineto_"+gpu+"_qwen.json.gz"))
	}
	var table strings.Builder
	d, err := report.WriteDiff(&table, qwen("h100"), qwen("mi300x"), report.DiffOptions{})
	require.NoError(t, err)
	assert.Equal(t, report.Change{Name: "total", OldCount: 1465, NewCount: 1516, Old: 45432698, New: 43062042}, d.Total)
	assert.NotContains(t, table.String(), "KERNEL\n")

	counts := func(changes []report.Change) map[string][2]uint64 {
		byName := map[string][2]uint64{}
		var before, after time.Duration
		for _, c := range changes {
			byName[c.Name], before, after = [2]uint64{c.OldCount, c.NewCount}, before+c.Old, after+c.New
		}
		assert.Equal(t, [2]time.Duration{d.Total.Old, d.Total.New}, [2]time.Duration{before, after})
		return byName
	}
	// The same model gives nearly the same counts, whatever a vendor calls its kernels.
	assert.Equal(t, map[string][2]uint64{
		"matrix product": {242, 243}, "attention": {34, 35}, "elementwise": {768, 810},
		"reduction": {71, 72}, "copy": {350, 356},
	}, counts(d.Kinds))
	assert.Equal(t, map[string][2]uint64{"ProfilerStep": {1029, 1053}, "(no region)": {436, 463}}, counts(d.Regions))
	assert.NoError(t, d.Gate(0))

	d, err = report.WriteDiff(io.Discard, qwen("mi300x"), qwen("h100"), report.DiffOptions{})
	require.NoError(t, err)
	assert.ErrorContains(t, d.Gate(5), "the total kernel time grew by 5.51%")
	assert.EqualError(t, d.Gate(10), "the median step grew by 10.32%, from 42.74 ms to 47.15 ms")
	assert.NoError(t, d.Gate(11))
}

func TestNoticesKeepTheirCodesThroughImportMergeAndJSON(t *testing.T) {
	var stats tracing.Stats
	stats.AddNotice(tracing.NoticeDropped, "The output was slow.")
	merged := func() tracing.Reader {
		own := tracetest.Encode(t, tracing.Header{}, stats)
		imported := []byte(`{"schemaVersion": 1, "WARNING": ["Dropped 3 activity records"], "traceEvents": []}`)
		return load.Merge(open(t, own), open(t, own), open(t, imported))
	}
	want := []tracing.NoticeCode{
		tracing.NoticeEstimated, tracing.NoticeDropped, tracing.NoticeIncomplete, tracing.NoticeNotRecorded,
	}
	type notices struct {
		Texts []string             `json:"notices"`
		Codes []tracing.NoticeCode `json:"notice_codes"`
	}

	var text bytes.Buffer
	summary, err := report.Write(&text, merged(), report.Options{Format: report.JSON})
	require.NoError(t, err)
	var got notices
	require.NoError(t, json.Unmarshal(text.Bytes(), &got))
	require.Equal(t, want, got.Codes)
	assert.Equal(t, "The output was slow. (2 times)", got.Texts[1])
	assert.Equal(t, tracing.Stats{Notices: got.Texts, NoticeCodes: got.Codes}.AllNotices(), summary.Notices)

	text.Reset()
	diff, err := report.WriteDiff(&text, recording(1), merged(), report.DiffOptions{Format: report.JSON})
	require.NoError(t, err)
	var sides struct{ Old, New notices }
	require.NoError(t, json.Unmarshal(text.Bytes(), &sides))
	assert.Equal(t, notices{[]string{}, []tracing.NoticeCode{}}, sides.Old)
	assert.Equal(t, got, sides.New)
	assert.Equal(t, summary.Notices, diff.New.Notices)
}
