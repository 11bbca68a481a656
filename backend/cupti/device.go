package cupti

import (
	"fmt"
	"math"
	"syscall"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
)

// A Device is a GPU, by the ordinal that CUDA gives it in this process. Its
// events and metrics need CUPTI 12 and a compute capability below 7.5; otherwise
// their methods return an error that wraps backend.ErrUnsupported.
type Device int

func (d Device) open() (l *eventAPI, handle int32, err error) {
	if d < 0 || d > math.MaxInt32 {
		return nil, 0, library.Invalid("%d is not a device's ordinal", d)
	}
	if l, err = loadWithDriver(); err != nil {
		return nil, 0, err
	}
	err = l.gpus.CallDriver("cuDeviceGet", uintptr(unsafe.Pointer(&handle)), uintptr(d))
	return l, handle, err
}

// Attribute returns a uint32, a uint64 or a [DeviceAttributeDeviceClass],
// whichever is the attribute's type in C.
func (d Device) Attribute(attribute DeviceAttribute) (any, error) {
	l, handle, err := d.open()
	if err != nil {
		return nil, err
	}
	return readAttribute(l, handle, &namesOfDeviceAttribute, attribute, "cuptiDeviceGetAttribute", l.deviceGetAttribute)
}

// Class returns the device's product line.
func (d Device) Class() (DeviceAttributeDeviceClass, error) {
	return readOne[DeviceAttributeDeviceClass](d.Attribute, DeviceAttrDeviceClass)
}

// EventDomains lists the device's domains.
func (d Device) EventDomains() ([]EventDomainID, error) {
	l, handle, err := d.open()
	if err != nil {
		return nil, err
	}
	return listIDsOf[EventDomainID](handle, "cuptiDeviceGetNumEventDomains", l.deviceGetNumEventDomains,
		"cuptiDeviceEnumEventDomains", l.deviceEnumEventDomains)
}

// EventDomainAttribute is like [EventDomainID.Attribute], and also knows the
// instance counts, which are uint32.
func (d Device) EventDomainAttribute(domain EventDomainID, attribute EventDomainAttribute) (any, error) {
	l, handle, err := d.open()
	if err != nil {
		return nil, err
	}
	return readAttribute(l, handle, &namesOfEventDomainAttribute, attribute, "cuptiDeviceGetEventDomainAttribute",
		func(handle int32, attribute EventDomainAttribute, size *uint64, value unsafe.Pointer) Result {
			return l.deviceGetEventDomainAttribute(handle, uint32(domain), attribute, size, value)
		})
}

// EventDomainInfo describes a domain as one device has it.
type EventDomainInfo struct {
	Name string
	// Instances is how many of the TotalInstances can be profiled. A sum over
	// the first, times their ratio, estimates the whole device's count.
	Instances, TotalInstances uint32
	CollectionMethod          EventCollectionMethod
}

// EventDomainInfo reads all the attributes of one of the device's domains.
func (d Device) EventDomainInfo(domain EventDomainID) (info EventDomainInfo, err error) {
	get := func(a EventDomainAttribute) (any, error) { return d.EventDomainAttribute(domain, a) }
	readInto(&err, &info.Name, get, EventDomainAttrName)
	readInto(&err, &info.Instances, get, EventDomainAttrInstanceCount)
	readInto(&err, &info.TotalInstances, get, EventDomainAttrTotalInstanceCount)
	readInto(&err, &info.CollectionMethod, get, EventDomainAttrCollectionMethod)
	return info, err
}

// Metrics lists the device's metrics.
func (d Device) Metrics() ([]MetricID, error) {
	l, handle, err := d.open()
	if err != nil {
		return nil, err
	}
	return listIDsOf[MetricID](handle, "cuptiDeviceGetNumMetrics", l.deviceGetNumMetrics,
		"cuptiDeviceEnumMetrics", l.deviceEnumMetrics)
}

// EventByName finds one of the device's events.
func (d Device) EventByName(name string) (EventID, error) {
	id, err := d.lookUp(name, "cuptiEventGetIdFromName", (*calls).eventGetIDFromName)
	return EventID(id), err
}

// MetricByName finds one of the device's metrics.
func (d Device) MetricByName(name string) (MetricID, error) {
	id, err := d.lookUp(name, "cuptiMetricGetIdFromName", (*calls).metricGetIDFromName)
	return MetricID(id), err
}

func (d Device) lookUp(name, function string, find func(*calls, int32, *byte, *uint32) Result) (uint32, error) {
	text, err := syscall.BytePtrFromString(name)
	if err != nil {
		return 0, library.Invalid("the name %q has a NUL in it", name)
	}
	l, handle, err := d.open()
	if err != nil {
		return 0, err
	}
	var id uint32
	if err := check(function, find(l.calls, handle, text, &id)); err != nil {
		return 0, fmt.Errorf("find %q: %w", name, err)
	}
	return id, nil
}
