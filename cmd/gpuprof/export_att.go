package main

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/internal/report"
	"github.com/gpuprof/gpuprof/tracing"
)

const attIndexName = "index.json"

// attIndex says what the files of an export hold. Scripts rely on its JSON keys.
type attIndex struct {
	Complete     bool             `json:"complete"`
	Lost         report.Lost      `json:"lost"`
	ThreadTraces []attThreadTrace `json:"thread_traces"`
	CodeObjects  []attCodeObject  `json:"code_objects"`
}

type attDevice struct {
	Process uint32 `json:"process"`
	Device  uint32 `json:"device"`
}

type attThreadTrace struct {
	File string `json:"file"`
	attDevice
	Architecture   string `json:"architecture"`
	Dispatch       uint64 `json:"dispatch"`
	Kernel         string `json:"kernel"`
	Correlation    uint64 `json:"correlation"`
	Engine         uint32 `json:"engine"`
	Bytes          int    `json:"bytes"`
	MaybeTruncated bool   `json:"maybe_truncated"`
}

type attCodeObject struct {
	// File is empty if the trace lacks the data.
	File string `json:"file"`
	attDevice
	ID        uint64 `json:"id"`
	URI       string `json:"uri"`
	LoadBase  uint64 `json:"load_base"`
	LoadSize  uint64 `json:"load_size"`
	LoadDelta int64  `json:"load_delta"`
}

// exportATT writes the thread traces and code objects of the traces at paths
// into the directory output.
func exportATT(stderr io.Writer, paths []string, output string) error {
	in, err := openInputs(stderr, paths...)
	if err != nil {
		return err
	}
	defer in.close()
	w := attWriter{
		index: attIndex{CodeObjects: []attCodeObject{}}, architectures: map[attDevice]string{}, uses: map[string]int{},
	}
	err = writeDirectory(output, func(dir *directory) error {
		w.dir = dir
		if err := in.copyTo(&w); err != nil {
			return err
		}
		tellLosses(stderr, in.Stats())
		if len(w.index.ThreadTraces) == 0 {
			return fmt.Errorf("%s holds no thread trace: on an AMD GPU, record with --thread-trace, "+
				"or with ThreadTrace in profiler.Config", strings.Join(paths, " + "))
		}
		return nil
	})
	if err == nil {
		w.index.tellGaps(stderr)
	}
	return err
}

// attWriter is a sink that names its files as rocprofv3 does. That tool's
// wrapper of the decoder reads the engine from the name, between its last two
// underscores.
type attWriter struct {
	dir           *directory
	index         attIndex
	architectures map[attDevice]string
	uses          map[string]int // of each name
}

// plainArchitecture is the only text from a trace that enters a file's name.
var plainArchitecture = regexp.MustCompile(`^gfx[0-9a-f]{1,8}$`)

func (w *attWriter) Write(b *tracing.Batch) error {
	for _, d := range b.Devices {
		w.architectures[attDevice{d.Process, d.Ordinal}] = d.Architecture
	}
	for _, c := range b.CodeObjects {
		entry := attCodeObject{
			attDevice: attDevice{c.Process, c.Device}, ID: c.ID, URI: c.URI, LoadBase: c.Base,
			LoadSize: c.Size, LoadDelta: c.Delta,
		}
		if len(c.Data) > 0 {
			chip, _, _ := strings.Cut(w.architectures[entry.attDevice], ":") // features may follow
			if !plainArchitecture.MatchString(chip) {
				chip = "unknown"
			}
			entry.File = w.name(c.Process, fmt.Sprintf("%s_code_object_id_%d.out", chip, c.ID))
			if err := w.dir.add(entry.File, c.Data); err != nil {
				return err
			}
		}
		w.index.CodeObjects = append(w.index.CodeObjects, entry)
	}
	for _, t := range b.ThreadTraces {
		device := attDevice{t.Process, t.Dispatch.Device}
		file := w.name(t.Process, fmt.Sprintf("%d_shader_engine_%d_%d.att", device.Device, t.Engine, t.Dispatch.ID))
		if err := w.dir.add(file, t.Data); err != nil {
			return err
		}
		w.index.ThreadTraces = append(w.index.ThreadTraces, attThreadTrace{
			File: file, attDevice: device, Architecture: w.architectures[device], Dispatch: t.Dispatch.ID,
			Kernel:      t.Dispatch.Kernel,
			Correlation: t.Correlation, Engine: t.Engine, Bytes: len(t.Data), MaybeTruncated: t.MaybeTruncated,
		})
	}
	return nil
}

// name prefixes a file's name with its process, and a number if it is a repeat.
func (w *attWriter) name(process uint32, rest string) string {
	name := fmt.Sprintf("%d_%s", process, rest)
	if w.uses[name]++; w.uses[name] > 1 {
		return fmt.Sprintf("%d-%d_%s", process, w.uses[name], rest)
	}
	return name
}

func (w *attWriter) Close(stats tracing.Stats) error {
	w.index.Complete, w.index.Lost = stats.Lost.Complete(), report.Lost(stats.Lost)
	text, err := json.MarshalIndent(w.index, "", "  ")
	if err != nil {
		return err
	}
	return w.dir.add(attIndexName, append(text, '\n'))
}

// tellGaps says what may keep the files from being decoded in full.
func (x *attIndex) tellGaps(stderr io.Writer) {
	var empty, truncated, codeless int
	hasCode := map[attDevice]bool{}
	for _, c := range x.CodeObjects {
		if c.File == "" {
			empty++
		} else {
			hasCode[c.attDevice] = true
		}
	}
	for _, t := range x.ThreadTraces {
		if t.MaybeTruncated {
			truncated++
		}
		if !hasCode[t.attDevice] {
			codeless++
		}
	}
	if truncated > 0 {
		notify(stderr, "%d of %d thread traces filled their buffer and may be truncated (%s says which): "+
			"record with a larger buffer", truncated, len(x.ThreadTraces), attIndexName)
	}
	if empty > 0 {
		notify(stderr, "%d of %d code objects are missing from the trace (%s says where they came from)",
			empty, len(x.CodeObjects), attIndexName)
	}
	if codeless > 0 {
		notify(stderr, "%d of %d thread traces have no code object for their device", codeless, len(x.ThreadTraces))
	}
}
