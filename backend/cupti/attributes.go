package cupti

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// getter is a call that reads one attribute of one object.
type getter func(size *uint64, value unsafe.Pointer) Result

// attributeType finds an attribute in the loaded release's table, which has no sentinels.
func attributeType[A ~uint32](l *eventAPI, names *abi.Names[A], attribute A) (abi.AttributeRow, error) {
	for _, a := range l.view.Attributes(names.Enum) {
		if a.ID == uint32(attribute) {
			return a, nil
		}
	}
	return abi.AttributeRow{}, library.Invalid("%s is not an attribute in CUPTI %s",
		names.Format(attribute), l.view.Release.Name)
}

// readAttribute reads an attribute that is a number or a string.
func readAttribute[A ~uint32, O any](l *eventAPI, object O, names *abi.Names[A], attribute A, function string,
	call func(O, A, *uint64, unsafe.Pointer) Result) (any, error) {
	get := func(size *uint64, value unsafe.Pointer) Result { return call(object, attribute, size, value) }
	a, err := attributeType(l, names, attribute)
	if err != nil {
		return nil, err
	}
	if a.Kind == abi.Chars {
		return readString(function, get)
	}
	var bits uint64 // a shorter value is its low half
	size := uint64(a.Size)
	if err := check(function, get(&size, unsafe.Pointer(&bits))); err != nil {
		return nil, err
	}
	if size != uint64(a.Size) {
		return nil, misreport(function, "%d bytes for %s, which has %d", size, a.Name, a.Size)
	}
	return typedNumber(a, bits), nil
}

// readString asks with ever more room, since CUPTI cuts a string without saying
// so. The size that it reports counts the NUL for some objects and not for others.
func readString(function string, get getter) (any, error) {
	for room := 1 << 10; room <= maxCount; room *= 4 {
		text, first, size := newArray[byte](room)
		if err := check(function, get(&size, unsafe.Pointer(first))); err != nil {
			return nil, err
		}
		text, err := filled(function, text, size)
		if err != nil {
			return nil, err
		}
		text, _, _ = bytes.Cut(text, []byte{0})
		if len(text) < room-1 {
			return string(text), nil
		}
	}
	return nil, misreport(function, "a string with no end in %d bytes", maxCount)
}

// typedNumber gives bits the Go type that the table names.
func typedNumber(a abi.AttributeRow, bits uint64) any {
	switch a.Enum {
	case namesOfDeviceAttributeDeviceClass.Enum:
		return DeviceAttributeDeviceClass(bits)
	case namesOfEventCategory.Enum:
		return EventCategory(bits)
	case namesOfEventCollectionMethod.Enum:
		return EventCollectionMethod(bits)
	case namesOfEventProfilingScope.Enum:
		return EventProfilingScope(bits)
	case namesOfMetricCategory.Enum:
		return MetricCategory(bits)
	case namesOfMetricEvaluationMode.Enum:
		return MetricEvaluationMode(bits)
	case namesOfMetricValueKind.Enum:
		return MetricValueKind(bits)
	}
	switch {
	case a.Kind == abi.Pointer:
		return uintptr(bits)
	case a.Kind == abi.Int:
		return int32(bits)
	case a.Size == 4:
		return uint32(bits)
	}
	return bits
}

// readInto reads an attribute into a variable of its type, unless *err tells
// of an earlier failure.
func readInto[T any, A fmt.Stringer](err *error, to *T, get func(A) (any, error), attribute A) {
	if *err == nil {
		*to, *err = readOne[T](get, attribute)
	}
}

// readOne reads an attribute whose type is known.
func readOne[T any, A fmt.Stringer](get func(A) (any, error), attribute A) (T, error) {
	value, err := get(attribute)
	typed, ok := value.(T)
	if err == nil && !ok {
		err = misreport("this release", "a %T for %v, not a %T", value, attribute, typed)
	}
	return typed, err
}
