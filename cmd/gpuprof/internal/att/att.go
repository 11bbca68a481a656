// Package att exports AMD's thread traces and code objects as the raw files that AMD's decoder reads.
package att

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

const indexName = "index.json"

// index says what the files of an export hold. Scripts rely on its JSON keys.
type index struct {
	Complete     bool          `json:"complete"`
	Lost         lost          `json:"lost"`
	ThreadTraces []threadTrace `json:"thread_traces"`
	CodeObjects  []codeObject  `json:"code_objects"`
}

// lost is tracing.Loss with the JSON keys that it has in a report.
type lost struct {
	Dropped uint64 `json:"dropped"`
	Untimed uint64 `json:"untimed"`
	Late    uint64 `json:"late"`
	Unknown bool   `json:"unknown"`
}

type processDevice struct {
	Process uint32 `json:"process"`
	Device  uint32 `json:"device"`
}

type threadTrace struct {
	File string `json:"file"`
	processDevice
	Architecture   string `json:"architecture"`
	Dispatch       uint64 `json:"dispatch"`
	Kernel         string `json:"kernel"`
	Correlation    uint64 `json:"correlation"`
	Engine         uint32 `json:"engine"`
	Bytes          int    `json:"bytes"`
	MaybeTruncated bool   `json:"maybe_truncated"`
}

type codeObject struct {
	// File is empty if the trace lacks the data.
	File string `json:"file"`
	processDevice
	ID        uint64 `json:"id"`
	URI       string `json:"uri"`
	LoadBase  uint64 `json:"load_base"`
	LoadSize  uint64 `json:"load_size"`
	LoadDelta int64  `json:"load_delta"`
}

// Writer turns a recording into files, and an index of them. It names the files as rocprofv3
// does, because that tool's wrapper of the decoder reads the engine from between the last two
// underscores of a name.
type Writer struct {
	add           func(name string, data []byte) error
	index         index
	architectures map[processDevice]string
	uses          map[string]int // of each name
}

// NewWriter returns a Writer that calls add for each file.
func NewWriter(add func(name string, data []byte) error) *Writer {
	return &Writer{
		add: add, index: index{CodeObjects: []codeObject{}},
		architectures: map[processDevice]string{}, uses: map[string]int{},
	}
}

// plainArchitecture is the only text from a trace that enters a file's name.
var plainArchitecture = regexp.MustCompile(`^gfx[0-9a-f]{1,8}$`)

// Write writes the code objects and the thread traces of a batch.
func (w *Writer) Write(b *tracing.Batch) error {
	for _, d := range b.Devices {
		w.architectures[processDevice{d.Process, d.Ordinal}] = d.Architecture
	}
	for _, c := range b.CodeObjects {
		entry := codeObject{
			processDevice: processDevice{c.Process, c.Device}, ID: c.ID, URI: c.URI, LoadBase: c.Base,
			LoadSize: c.Size, LoadDelta: c.Delta,
		}
		if len(c.Data) > 0 {
			chip, _, _ := strings.Cut(w.architectures[entry.processDevice], ":") // features may follow
			if !plainArchitecture.MatchString(chip) {
				chip = "unknown"
			}
			entry.File = w.name(c.Process, fmt.Sprintf("%s_code_object_id_%d.out", chip, c.ID))
			if err := w.add(entry.File, c.Data); err != nil {
				return err
			}
		}
		w.index.CodeObjects = append(w.index.CodeObjects, entry)
	}
	for _, t := range b.ThreadTraces {
		device := processDevice{t.Process, t.Dispatch.Device}
		file := w.name(t.Process, fmt.Sprintf("%d_shader_engine_%d_%d.att", device.Device, t.Engine, t.Dispatch.ID))
		if err := w.add(file, t.Data); err != nil {
			return err
		}
		w.index.ThreadTraces = append(w.index.ThreadTraces, threadTrace{
			File: file, processDevice: device, Architecture: w.architectures[device],
			Dispatch: t.Dispatch.ID, Kernel: t.Dispatch.Kernel, Correlation: t.Correlation,
			Engine: t.Engine, Bytes: len(t.Data), MaybeTruncated: t.MaybeTruncated,
		})
	}
	return nil
}

// name prefixes a file's name with its process, and a number if it is a repeat.
func (w *Writer) name(process uint32, rest string) string {
	name := fmt.Sprintf("%d_%s", process, rest)
	w.uses[name]++
	if w.uses[name] > 1 {
		return fmt.Sprintf("%d-%d_%s", process, w.uses[name], rest)
	}
	return name
}

// Close writes the index.
func (w *Writer) Close(stats tracing.Stats) error {
	w.index.Complete, w.index.Lost = stats.Lost.Complete(), lost(stats.Lost)
	text, err := json.MarshalIndent(w.index, "", "  ")
	if err != nil {
		return err
	}
	return w.add(indexName, append(text, '\n'))
}

// Empty reports whether the recording had no thread trace.
func (w *Writer) Empty() bool { return len(w.index.ThreadTraces) == 0 }

// Warn calls warn with each thing that may keep the files from being decoded in full.
func (w *Writer) Warn(warn func(format string, args ...any)) {
	x := &w.index
	var empty, truncated, codeless int
	hasCode := map[processDevice]bool{}
	for _, c := range x.CodeObjects {
		if c.File == "" {
			empty++
		} else {
			hasCode[c.processDevice] = true
		}
	}
	for _, t := range x.ThreadTraces {
		if t.MaybeTruncated {
			truncated++
		}
		if !hasCode[t.processDevice] {
			codeless++
		}
	}
	if truncated > 0 {
		warn("%d of %d thread traces filled their buffer and may be truncated (%s says which): "+
			"record with a larger buffer", truncated, len(x.ThreadTraces), indexName)
	}
	if empty > 0 {
		warn("%d of %d code objects are missing from the trace (%s says where they came from)",
			empty, len(x.CodeObjects), indexName)
	}
	if codeless > 0 {
		warn("%d of %d thread traces have no code object for their device", codeless, len(x.ThreadTraces))
	}
}
