package tracing_test

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

func ExampleFilter_With() {
	fmt.Println(tracing.Filter{}.With(tracing.Kernel).With(tracing.Copy, tracing.HostToDevice, tracing.DeviceToHost))
	// Output: kernel,copy:host_to_device,copy:device_to_host
}

// A late event is still delivered, and a loss that cannot be counted is still a loss.
func ExampleLoss_Complete() {
	fmt.Println(tracing.Loss{Late: 3}.Complete())
	fmt.Println(tracing.Loss{Untimed: 1}.Complete())
	fmt.Println(tracing.Loss{Unknown: true}.Complete())
	// Output:
	// true
	// false
	// false
}
