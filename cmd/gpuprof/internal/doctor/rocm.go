//go:build rocm && linux && cgo

package doctor

import (
	"os"

	"github.com/gpuprof/gpuprof/internal/workload/hip"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func init() {
	const otherSDK = "name the rocprofiler-sdk of the ROCm that HIP comes from in GPUPROF_ROCPROFILER_LIBRARY"
	s := rocmSection
	s.sdk.BuiltIn = true
	s.workload = func() error { return workload(hip.Open) }
	s.checks = []check{{
		name: "driver", doing: "looking for amdgpu", remedy: "check that /sys and /dev are mounted",
		run: func() Finding { return amdDriver(os.DirFS("/")) },
	}, {
		name: "library", doing: "loading rocprofiler-sdk", remedy: otherSDK,
		run: s.withProfiler(s.checkLibrary),
	}, {
		name: "devices", needs: "library", doing: "listing the GPUs",
		remedy: "check rocminfo, access to /dev/kfd, and ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES",
		run:    s.withDevices(checkDevices),
	}}
	s.checks = append(s.checks, recordingChecks(s, otherSDK)...)
	s.checks = append(s.checks, check{
		name: "thread trace", needs: "profiler.Start", doing: "tracing a kernel's waves",
		remedy: "record without a thread trace, or try another ROCm", run: s.withProfiler(checkThreadTrace),
	}, check{
		name: "power level", needs: "devices", doing: "reading the GPUs' power levels",
		remedy: "check that /sys is mounted", run: s.withDevices(amdPower),
	}, check{
		name: "permissions", doing: "opening /dev/kfd", remedy: "check the kernel's log",
		run: func() Finding { return amdPermission("/dev/kfd") },
	})
}

func checkThreadTrace(p *profiler.Profiler) Finding {
	const bufferSize = 4 << 20
	settings := []tracing.ThreadTrace{{Kernel: "^" + kernelName, BufferSize: bufferSize}}
	t, stats, failed := rocmSection.record(p, profiler.Config{ThreadTrace: settings})
	switch {
	case failed.Status != "":
		return failed
	case t.threadTraces == 0:
		return found(Failed, "the settings were accepted, but no data came").withNotices(stats.Notices)
	}
	return found(OK, "data came in dispatch mode; it was not decoded").withNotices(stats.Notices)
}
