package cupti

import (
	"fmt"

	"github.com/gpuprof/gpuprof/backend"
)

// A CallError is CUPTI's refusal of a call of the Event and Metric API. It
// wraps one of package backend's errors.
type CallError struct {
	// Function is the C name of the call.
	Function string
	Result   Result
}

// Error gives the call, the result and the remedy.
func (e *CallError) Error() string {
	remedy, _ := e.explain()
	return fmt.Sprintf("cupti: %s: %v: %s", e.Function, e.Result, remedy)
}

// Unwrap returns the error of package backend that the result amounts to.
func (e *CallError) Unwrap() error {
	_, class := e.explain()
	return class
}

func (e *CallError) explain() (remedy string, class error) {
	switch e.Result {
	case ErrorLegacyProfilerNotSupported, ErrorAPINotImplemented:
		return "events and metrics need CUPTI 12 (GPUPROF_CUPTI_LIBRARY names one) and a GPU below compute " +
			"capability 7.5: on later ones, use the profiler's counters", backend.ErrUnsupported
	case ErrorNotSupported, ErrorVirtualizedDeviceNotSupported, ErrorConfidentialComputingNotSupported,
		ErrorCMPDeviceNotSupported, ErrorMIGDeviceNotSupported, ErrorSLIDeviceNotSupported, ErrorWSLDeviceNotSupported:
		return "this device, as it is set up, does not offer it", backend.ErrUnsupported
	case ErrorInsufficientPrivileges, ErrorVirtualizedDeviceInsufficientPrivileges:
		return "run as root or allow profiling in the driver", backend.ErrPermission
	case ErrorHardwareBusy, ErrorMultipleSubscribersNotSupported, ErrorOldProfilerAPIInitialized:
		return "another profiler has the counters: stop it first", backend.ErrBusy
	case ErrorInvalidEventDomainID, ErrorInvalidEventID, ErrorInvalidEventName,
		ErrorInvalidMetricID, ErrorInvalidMetricName:
		return "choose one that cupti_query lists for the device", backend.ErrInvalidConfig
	case ErrorInvalidDevice, ErrorInvalidContext:
		return "pass a device or context that exists in this process", backend.ErrInvalidConfig
	case ErrorNotCompatible, ErrorMaxLimitReached:
		if e.Function != "cuptiMetricGetValue2" { // from that function, these mean that a value is out of range
			return "these events cannot be counted together: let group sets split them into passes",
				backend.ErrInvalidConfig
		}
		fallthrough
	case ErrorInvalidEventValue, ErrorInvalidMetricValue:
		return "a count overflowed, or the counts give no value of the metric's kind: collect them again",
			backend.ErrInvalidConfig
	case ErrorNotReady:
		return "add an event to the group first", backend.ErrInvalidConfig
	case ErrorInvalidOperation:
		return "change a group while it is disabled, read it while it is enabled, " +
			"and set the mode outside kernel replay", backend.ErrInvalidConfig
	case ErrorParameterSizeNotSufficient:
		if e.Function == "cuptiMetricGetValue" || e.Function == "cuptiMetricGetValue2" {
			return "pass a value for each of the metric's events and properties", backend.ErrInvalidConfig
		}
	case ErrorInvalidParameter:
		return "check the arguments: some attributes can be read only of a device", backend.ErrInvalidConfig
	case ErrorOutOfMemory:
		return "free some memory, or raise the process's limits", backend.ErrUnavailable
	}
	return "check that there is a GPU, and that CUPTI suits it and the driver", backend.ErrUnavailable
}

// check turns a result into an error, or nil.
func check(function string, result Result) error {
	switch result {
	case Success:
		return nil
	case resultMissing:
		result = ErrorAPINotImplemented
	}
	return &CallError{function, result}
}
