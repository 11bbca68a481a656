package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
)

// Report is all that was found. docs/reference/command.md gives its JSON.
type Report struct {
	CanRecord bool      `json:"can_record"`
	Agent     []Finding `json:"agent"`
	Vendors   []Vendor  `json:"vendors"`
}

// Vendor is what was found of one vendor.
type Vendor struct {
	Name      string    `json:"vendor"`
	CanRecord bool      `json:"can_record"`
	Findings  []Finding `json:"findings"`
}

// WriteTable prints the report for people.
func (r *Report) WriteTable(w io.Writer) error {
	text := table("agent", r.Agent)
	for _, v := range r.Vendors {
		verdict := ": cannot record"
		if v.CanRecord {
			verdict = ": can record"
		}
		text += "\n" + table(v.Name+verdict, v.Findings)
	}
	_, err := io.WriteString(w, text)
	return err
}

func table(heading string, findings []Finding) string {
	lines := []string{heading}
	for _, f := range findings {
		text := f.Detail
		if f.Remedy != "" {
			text += "\nRemedy: " + f.Remedy
		}
		for line := range strings.SplitSeq(text, "\n") {
			lines = append(lines, fmt.Sprintf("  %-7s  %-14s  %s", f.Status, f.Check, names.Escape(line)))
			f.Status, f.Check = "", ""
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
