package html

import (
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
)

// memoryData is the curve of the memory in use. From and To count from the start of the recording.
type memoryData struct {
	Points []analysis.MemoryPoint `json:"points"`
	Peak   int64                  `json:"peak"`
	End    int64                  `json:"end"`
	From   time.Duration          `json:"from"`
	To     time.Duration          `json:"to"`
}

// memoryOf returns nil if there is no curve.
func memoryOf(r *analysis.Report) *memoryData {
	m := r.Memory
	if len(m.Curve) == 0 {
		return nil
	}
	last := time.Duration(m.Curve[len(m.Curve)-1].Time)
	return &memoryData{m.Curve, *m.Peak, *m.End, r.Window.From, max(r.Window.From+r.Totals.Duration, last)}
}
