// Command cupti_query lists an NVIDIA GPU's event domains, events and metrics.
// It takes the options of NVIDIA's sample of the same name and prints in its
// format, and also answers for the current GPUs on which the sample fails.
//
// Build it with -tags cupti, and run it with -help for the options.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	cuda "github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/tracing"
)

// absentError makes the exit status 2 instead of 1.
type absentError struct{ error }

func main() {
	var out bytes.Buffer
	err := run(os.Args[1:], &out)
	_, writing := out.WriteTo(os.Stdout)
	err = errors.Join(err, writing)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "cupti_query:", err)
	if _, ok := errors.AsType[absentError](err); ok {
		os.Exit(2)
	}
	os.Exit(1)
}

func run(args []string, out *bytes.Buffer) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	if o.help {
		out.WriteString(usage)
		return nil
	}
	devices, err := listDevices()
	if err != nil {
		return err
	}
	if o.device == nil {
		o.device = new(uint32)
		fmt.Fprintln(out, "Assuming default device id 0")
	}
	if uint64(*o.device) >= uint64(len(devices)) {
		return fmt.Errorf("device %d is out of range: the last is %d", *o.device, len(devices)-1)
	}
	device := devices[*o.device]
	fmt.Fprintf(out, "CUDA Device Id  : %d\nCUDA Device Name: %s\n\n", *o.device, device.Name)

	c, err := catalogueOf(device)
	switch {
	case err != nil:
		return err
	case o.domains:
		return printDomains(out, c)
	case o.metrics && !o.events:
		metrics, err := c.metrics()
		printEntries(out, metric, metrics)
		return err
	}
	domain, err := chooseDomain(out, c, o.domain)
	if err != nil {
		return err
	}
	events, err := c.events(domain)
	printEntries(out, event, events)
	return err
}

func listDevices() ([]tracing.Device, error) {
	if err := cuda.Backend().Open(backend.Reservation{}); err != nil {
		if errors.Is(err, backend.ErrUnavailable) && !driverStarts() {
			err = absentError{fmt.Errorf("there is no CUDA device: %w", err)}
		}
		return nil, err
	}
	devices, err := cuda.Backend().Devices()
	if err == nil && len(devices) == 0 {
		err = absentError{errors.New("there is no CUDA device: check nvidia-smi and CUDA_VISIBLE_DEVICES")}
	}
	return devices, err
}

func catalogueOf(device tracing.Device) (catalogue, error) {
	const firstModern = 75
	capability, err := strconv.Atoi(strings.TrimPrefix(device.Architecture, "sm_"))
	if err == nil && capability < firstModern {
		return legacyCatalogue{cupti.Device(device.Ordinal)}, nil
	}
	return newModernCatalogue(int(device.Ordinal))
}

// chooseDomain checks the domain that was asked for, or takes the first.
func chooseDomain(out *bytes.Buffer, c catalogue, wanted *uint32) (uint32, error) {
	domains, err := c.domains()
	switch {
	case err != nil:
		return 0, err
	case len(domains) == 0:
		return 0, absentError{errors.New("the device has no event domains")}
	case wanted == nil:
		fmt.Fprintln(out, "Assuming default domain id", domains[0].id)
		return domains[0].id, nil
	case !slices.ContainsFunc(domains, func(d domain) bool { return d.id == *wanted }):
		return 0, absentError{fmt.Errorf("the device has no domain %d: -getdomains lists those it has", *wanted)}
	}
	return *wanted, nil
}
