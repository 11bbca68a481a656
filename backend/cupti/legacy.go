package cupti

import (
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/capture"
)

// legacyLibrary is the loaded CUPTI, as the typed Event and Metric API sees it.
type legacyLibrary struct {
	legacyCalls
	view       abi.View
	attributes map[string][]abi.Attribute // by the C name of their enum
	driver     legacyDriver               // usable only if noDriver is nil
	noDriver   error
}

// legacyDriver is what the API needs of the CUDA driver.
type legacyDriver interface {
	deviceHandle(ordinal int) (int32, error)
	currentContext() (Context, error)
}

var legacyLoaded struct {
	sync.Mutex
	library *legacyLibrary
}

// legacy loads CUPTI at first use. A failure is not remembered.
func legacy() (*legacyLibrary, error) {
	legacyLoaded.Lock()
	defer legacyLoaded.Unlock()
	if legacyLoaded.library == nil {
		l, err := loadLegacy()
		if err != nil {
			return nil, err
		}
		l.attributes = map[string][]abi.Attribute{}
		for _, enum := range []string{
			namesOfDeviceAttribute.Enum, namesOfEventDomainAttribute.Enum, namesOfEventAttribute.Enum,
			namesOfEventGroupAttribute.Enum, namesOfMetricAttribute.Enum,
		} {
			l.attributes[enum] = l.view.Attributes(enum)
		}
		legacyLoaded.library = l
	}
	return legacyLoaded.library, nil
}

// legacyWithDriver is legacy for the calls that need a GPU.
func legacyWithDriver() (*legacyLibrary, error) {
	l, err := legacy()
	if err != nil {
		return nil, err
	}
	return l, l.noDriver
}

// legacyArguments refuses what a caller passed, before CUPTI sees it.
func legacyArguments(format string, args ...any) error {
	return capture.Errorf(backend.ErrInvalidConfig, "cupti: "+format, args...)
}

// legacyName makes a C string.
func legacyName(name string) (*byte, error) {
	if strings.ContainsRune(name, 0) {
		return nil, legacyArguments("the name %q has a NUL in it", name)
	}
	return &append([]byte(name), 0)[0], nil
}

// legacyLimit bounds any count or length that CUPTI reports, and so what is
// allocated on its word. Real ones stay below a few thousand.
const legacyLimit = 1 << 20

// legacyMisreport is the error for an answer that cannot be right.
func legacyMisreport(function, format string, args ...any) error {
	return capture.Errorf(backend.ErrUnavailable,
		"cupti: %s reported %s: check that the library is intact and suits the driver",
		function, fmt.Sprintf(format, args...))
}

// legacyArray makes room for n elements. Its address is never nil, which CUPTI
// refuses even for an empty array.
func legacyArray[T any](n int) (elements []T, first *T, bytes uint64) {
	elements = make([]T, n+1)
	return elements[:n:n], &elements[0], uint64(n) * uint64(unsafe.Sizeof(elements[0]))
}

// legacyFilled cuts an array to the bytes that a function says it wrote.
func legacyFilled[T any](function string, elements []T, bytes uint64) ([]T, error) {
	var element T
	size := uint64(unsafe.Sizeof(element))
	if bytes%size != 0 || bytes/size > uint64(len(elements)) {
		return nil, legacyMisreport(function, "%d bytes in an array of %d elements of %d", bytes, len(elements), size)
	}
	return elements[:bytes/size], nil
}

// legacyList makes the pair of calls with which CUPTI lists anything.
func legacyList[T ~uint32](countName string, count func(*uint32) Result, listName string,
	list func(*uint64, *uint32) Result) ([]T, error) {
	var n uint32
	if err := legacyCheck(countName, count(&n)); err != nil || n == 0 {
		return nil, err
	}
	if n > legacyLimit {
		return nil, legacyMisreport(countName, "a count of %d", n)
	}
	ids, first, bytes := legacyArray[T](int(n))
	if err := legacyCheck(listName, list(&bytes, (*uint32)(unsafe.Pointer(first)))); err != nil {
		return nil, err
	}
	return legacyFilled(listName, ids, bytes)
}
