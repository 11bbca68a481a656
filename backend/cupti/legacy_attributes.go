package cupti

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/abi"
)

// legacyGetter is a call that reads one attribute of one object.
type legacyGetter func(size *uint64, value unsafe.Pointer) Result

// legacyType finds an attribute in the loaded release's table, which has no sentinels.
func legacyType[A ~uint32](l *legacyLibrary, names *abi.Names[A], attribute A) (abi.Attribute, error) {
	for _, a := range l.attributes[names.Enum] {
		if a.ID == uint32(attribute) {
			return a, nil
		}
	}
	return abi.Attribute{}, legacyArguments("%s is not an attribute in CUPTI %s",
		names.Format(attribute), l.view.Release.Name)
}

// legacyAttribute reads an attribute that is a number or a string.
func legacyAttribute[A ~uint32](l *legacyLibrary, names *abi.Names[A], attribute A, function string,
	get legacyGetter) (any, error) {
	a, err := legacyType(l, names, attribute)
	if err != nil {
		return nil, err
	}
	if a.Kind == abi.Chars {
		return legacyString(function, get)
	}
	var word [8]byte
	size := uint64(a.Size)
	if err := legacyCheck(function, get(&size, unsafe.Pointer(&word))); err != nil {
		return nil, err
	}
	if size != uint64(a.Size) {
		return nil, legacyMisreport(function, "%d bytes for %s, which has %d", size, a.Name, a.Size)
	}
	clear(word[size:])
	return legacyNumber(a, binary.LittleEndian.Uint64(word[:])), nil
}

// legacyString asks with ever more room, since CUPTI cuts a string without saying
// so. The size that it reports counts the NUL for some objects and not for others.
func legacyString(function string, get legacyGetter) (any, error) {
	for room := 1 << 10; room <= legacyLimit; room *= 4 {
		text, first, size := legacyArray[byte](room)
		if err := legacyCheck(function, get(&size, unsafe.Pointer(first))); err != nil {
			return nil, err
		}
		text, err := legacyFilled(function, text, size)
		if err != nil {
			return nil, err
		}
		if text, _, _ = bytes.Cut(text, []byte{0}); len(text) < room-1 {
			return string(text), nil
		}
	}
	return nil, legacyMisreport(function, "a string with no end in %d bytes", legacyLimit)
}

// legacyNumber gives bits the Go type that the table names.
func legacyNumber(a abi.Attribute, bits uint64) any {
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
	case a.Kind == abi.Int && a.Size == 4:
		return int32(bits)
	case a.Kind == abi.Int:
		return int64(bits)
	case a.Size == 4:
		return uint32(bits)
	}
	return bits
}

// legacyInto reads an attribute into a variable of its type, unless *err tells
// of an earlier failure.
func legacyInto[T any, A fmt.Stringer](err *error, to *T, get func(A) (any, error), attribute A) {
	if *err != nil {
		return
	}
	var value any
	if value, *err = get(attribute); *err != nil {
		return
	}
	var ok bool
	if *to, ok = value.(T); !ok {
		*err = legacyMisreport("this release", "a %T for %v, not a %T", value, attribute, *to)
	}
}

// legacyOne reads an attribute whose type is known.
func legacyOne[T any, A fmt.Stringer](get func(A) (any, error), attribute A) (value T, err error) {
	legacyInto(&err, &value, get, attribute)
	return value, err
}
