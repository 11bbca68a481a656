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

// eventAPI is the loaded CUPTI, as the typed Event and Metric API sees it.
type eventAPI struct {
	*calls
	view       abi.View
	attributes map[string][]abi.Attribute // by the C name of their enum
	driver     cudaDriver                 // usable only if noDriver is nil
	noDriver   error
}

// cudaDriver is what the API needs of the CUDA driver.
type cudaDriver interface {
	deviceHandle(ordinal int) (int32, error)
	currentContext() (Context, error)
}

var loaded struct {
	sync.Mutex
	library *eventAPI
}

// load loads CUPTI at first use. A failure is not remembered.
func load() (*eventAPI, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.library == nil {
		l, err := openLibrary()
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
		loaded.library = l
	}
	return loaded.library, nil
}

// loadWithDriver is load for the calls that need a GPU.
func loadWithDriver() (*eventAPI, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return l, l.noDriver
}

// invalid refuses what a caller passed, before CUPTI sees it.
func invalid(format string, args ...any) error {
	return capture.Errorf(backend.ErrInvalidConfig, "cupti: "+format, args...)
}

// cString makes a C string.
func cString(name string) (*byte, error) {
	if strings.ContainsRune(name, 0) {
		return nil, invalid("the name %q has a NUL in it", name)
	}
	return &append([]byte(name), 0)[0], nil
}

// maxCount bounds any count or length that CUPTI reports, and so what is
// allocated for it. Real ones stay below a few thousand.
const maxCount = 1 << 20

// misreport is the error for an answer that cannot be right.
func misreport(function, format string, args ...any) error {
	return capture.Errorf(backend.ErrUnavailable,
		"cupti: %s reported %s: check that the library is intact and suits the driver",
		function, fmt.Sprintf(format, args...))
}

// newArray makes room for n elements. Its address is never nil, which CUPTI
// refuses even for an empty array.
func newArray[T any](n int) (elements []T, first *T, bytes uint64) {
	elements = make([]T, n+1)
	return elements[:n:n], &elements[0], uint64(n) * uint64(unsafe.Sizeof(elements[0]))
}

// filled cuts an array to the bytes that a function says it wrote.
func filled[T any](function string, elements []T, bytes uint64) ([]T, error) {
	var element T
	size := uint64(unsafe.Sizeof(element))
	if bytes%size != 0 || bytes/size > uint64(len(elements)) {
		return nil, misreport(function, "%d bytes in an array of %d elements of %d", bytes, len(elements), size)
	}
	return elements[:bytes/size], nil
}

// listIDs makes the pair of calls with which CUPTI lists anything.
func listIDs[T ~uint32](countName string, count func(*uint32) Result, listName string,
	list func(*uint64, *uint32) Result) ([]T, error) {
	var n uint32
	if err := check(countName, count(&n)); err != nil || n == 0 {
		return nil, err
	}
	if n > maxCount {
		return nil, misreport(countName, "a count of %d", n)
	}
	ids, first, bytes := newArray[T](int(n))
	if err := check(listName, list(&bytes, (*uint32)(unsafe.Pointer(first)))); err != nil {
		return nil, err
	}
	return filled(listName, ids, bytes)
}
