package html

import (
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
	"github.com/gpuprof/gpuprof/tracing/internal/render"
)

const (
	maxRooflinePoints = 50
	// minRoofShare is the least share of a peak from which that peak is worked out.
	minRoofShare = 0.2
)

type rooflineData struct {
	Points []rooflinePoint `json:"points"`
	// Bandwidth and FLOPs are the roofs, per second. Each is zero if the counters do not give it.
	Bandwidth float64 `json:"bandwidth"`
	FLOPs     float64 `json:"flops"`
}

type rooflinePoint struct {
	Name      string  `json:"name"`
	Intensity float64 `json:"intensity"`
	FLOPs     float64 `json:"flops"`
	Note      string  `json:"note"`
}

// rooflineOf returns nil unless some kernels have an intensity. A roof is a row's rate over its share of the peak.
func rooflineOf(r *analysis.Report, short *display.Names) *rooflineData {
	rows := r.Rows
	isByKernel := func(g analysis.Grouping) bool { return g.By == analysis.ByKernel }
	if i := slices.IndexFunc(r.Also, isByKernel); i >= 0 && r.By != analysis.ByLaunch {
		rows = r.Also[i].Rows
	}
	var d rooflineData
	bestShare := minRoofShare
	for i := range rows {
		row := &rows[i]
		flops := row.PerSecond[tracing.FLOPs]
		if row.DRAM != nil && *row.DRAM >= bestShare && row.DRAMPerSecond() > 0 {
			bestShare, d.Bandwidth = *row.DRAM, row.DRAMPerSecond() / *row.DRAM
		}
		if row.BoundBy == "compute" {
			d.FLOPs = max(d.FLOPs, flops / *row.Compute)
		}
		if row.Intensity != nil && flops >= 1 && len(d.Points) < maxRooflinePoints {
			d.Points = append(d.Points, rooflinePoint{
				kernelTitle(row, short), *row.Intensity, flops, render.BoundsText(&row.Bounds),
			})
		}
	}
	if len(d.Points) == 0 {
		return nil
	}
	if slices.ContainsFunc(d.Points, func(p rooflinePoint) bool { return p.FLOPs > d.FLOPs }) {
		d.FLOPs = 0 // That kernel uses a faster type.
	}
	if len(r.Devices) > 1 {
		d.Bandwidth, d.FLOPs = 0, 0 // They may have different peaks.
	}
	return &d
}
