package html

import (
	"strings"

	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/render"
)

type findingsData struct {
	Heading string        `json:"heading"`
	List    []findingData `json:"list"`
	Notes   string        `json:"notes"`
}

type findingData struct {
	Title  string `json:"title"`
	Source string `json:"source"`
	Text   string `json:"text"`
}

func findingsOf(d *analysis.Diagnosis) findingsData {
	data := findingsData{render.FindingsHeading(d), []findingData{}, strings.Join(d.Basis.Notes, " ")}
	for _, f := range d.Findings[:min(len(d.Findings), maxRows)] {
		data.List = append(data.List, findingData{whole(render.FindingTitle(&f)), f.Source, whole(f.Text)})
	}
	return data
}
