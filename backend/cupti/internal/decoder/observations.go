package decoder

import (
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/tracing"
)

// OverlapAdvice says why GPU work cannot be traced after an overlap, and what to do.
const OverlapAdvice = "this process runs a graph beside another stream's kernels, " +
	"which can crash the GPU while CUPTI 12.9 traces them: " +
	"name CUPTI 12.8 or 13 in GPUPROF_CUPTI_LIBRARY"

func (d *Decoder) observe(what uint32) {
	if what >= wire.ObservationCount {
		return
	}
	d.observed[what] = true
	if what == wire.SawOverlap {
		d.Fault("the tracing of GPU work was ended, because " + OverlapAdvice)
	}
}

// checkUnseen tells of the work that the GPU may have launched by itself.
func (d *Decoder) checkUnseen() {
	if d.observed[wire.SawDeviceGraphs] && d.launches.graphs > 0 && !d.sawDeviceLaunch {
		d.Fault("the program has a graph that its kernels can launch, " +
			"and CUPTI reports such launches only for cuda.graph_trace, under gpuprof record")
	}
	if d.observed[wire.SawNoMigrations] {
		d.Fault("the program uses unified memory, and CUPTI cannot trace its migrations here")
	}
	if d.observed[wire.SawChildKernels] && d.launches.reported+d.launches.graphWork > 0 {
		d.Notice(tracing.NoticeNotRecorded, "The program has kernels that can launch child kernels. "+
			"CUPTI does not report child kernels, so any that ran are missing.")
	}
}
