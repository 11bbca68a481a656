package decoder

import (
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/tracing"
)

// signs says which of them the collector has given.
type signs [wire.ObservationCount]bool

const OverlapAdvice = "this process runs a graph beside another stream's kernels, " +
	"which can crash the GPU while CUPTI 12.9 traces them: " +
	"name CUPTI 12.8 or 13 in GPUPROF_CUPTI_LIBRARY"

func (d *Decoder) sign(sign uint32) {
	if sign >= wire.ObservationCount {
		return
	}
	d.signs[sign] = true
	if sign == wire.SawOverlap {
		d.Fault("the tracing of GPU work was ended, because " + OverlapAdvice)
	}
}

// auditUnseen tells of the work that the GPU may have launched by itself.
func (d *Decoder) auditUnseen() {
	if d.signs[wire.SawDeviceGraphs] && d.launches.graphs > 0 && !d.sawDeviceLaunch {
		d.Fault("the program has a graph that its kernels can launch, " +
			"and CUPTI reports such launches only for cuda.graph_trace, under gpuprof record")
	}
	if d.signs[wire.SawNoMigrations] {
		d.Fault("the program uses unified memory, and CUPTI cannot trace its migrations here")
	}
	if d.signs[wire.SawChildKernels] && d.launches.reported+d.launches.graphWork > 0 {
		d.Notice(tracing.NoticeNotRecorded, "The program has kernels that can launch child kernels. "+
			"CUPTI does not report child kernels, so any that ran are missing.")
	}
}
