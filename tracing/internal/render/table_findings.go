package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
	"github.com/gpuprof/gpuprof/tracing/internal/findings"
)

const (
	maxTableFindings = 10
	maxProseWidth    = 100
)

var findingTitles = map[findings.Kind]string{
	findings.HostBound:            "The host is the bottleneck",
	findings.LaunchBound:          "Launches do not keep up",
	findings.PageableCopy:         "Pageable copies",
	findings.Synchronisation:      "Waiting for the GPU",
	findings.MemoryGrowth:         "Memory grows",
	findings.ExposedCommunication: "Communication is not hidden",
	findings.Straggler:            "One rank is late",
}

// FindingsHeading says how many findings there are, and what was examined.
func FindingsHeading(d *analysis.Diagnosis) string {
	if d.Basis.Time == 0 {
		return "not looked for."
	}
	examined := display.Time(d.Basis.Time) + " of steady work"
	if d.Basis.Steps > 0 {
		examined = plural(uint64(d.Basis.Steps), "step") + " after any warm-up"
	}
	if len(d.Findings) == 0 {
		return "none in " + examined + "."
	}
	return plural(uint64(len(d.Findings)), "problem") + " in " + examined + "."
}

// FindingTitle gives a finding's kind, cost, line and GPU. The names in it are not escaped.
func FindingTitle(f *findings.Finding) string {
	title := findingTitles[f.Kind]
	if f.Share != nil {
		title += fmt.Sprintf(": %.0f%% of the time", 100**f.Share)
	}
	if f.File != nil {
		title += ", " + callers.Place(display.CutStart(*f.File, display.DefaultWidth), *cmp.Or(f.Line, new(0)))
	}
	if f.Device != "" {
		title += ", on " + display.CutStart(f.Device, display.DefaultWidth)
	}
	return title
}

func findingsText(d *analysis.Diagnosis, width int) string {
	width = min(cmp.Or(width, maxProseWidth), maxProseWidth)
	var b strings.Builder
	heading := "Findings: " + FindingsHeading(d)
	if len(d.Findings) == 0 {
		writeWrapped(&b, "", strings.Join(append([]string{heading}, d.Basis.Notes...), " "), width)
		return b.String()
	}
	writeWrapped(&b, "", heading, width)
	for i := range d.Findings {
		if i == maxTableFindings {
			writeWrapped(&b, "", leftOut(len(d.Findings)-i), width)
			break
		}
		f, number := &d.Findings[i], fmt.Sprintf("%d. ", i+1)
		indent := strings.Repeat(" ", len(number))
		writeWrapped(&b, number, FindingTitle(f), width)
		if f.Source != "" {
			b.WriteString(display.CutEnd(indent+"| "+f.Source, width) + "\n")
		}
		writeWrapped(&b, indent, f.Text, width)
	}
	if len(d.Basis.Notes) > 0 {
		writeWrapped(&b, "", strings.Join(d.Basis.Notes, " "), width)
	}
	return b.String()
}

// writeWrapped escapes a text and breaks it into lines. The first follows a prefix, and the rest are indented as far.
func writeWrapped(b *strings.Builder, prefix, text string, width int) {
	line, empty := prefix, true
	for word := range strings.FieldsSeq(names.Escape(text)) {
		if !empty && display.Width(line)+1+display.Width(word) > width {
			b.WriteString(line + "\n")
			line, empty = strings.Repeat(" ", len(prefix)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	b.WriteString(line + "\n")
}
