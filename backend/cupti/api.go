package cupti

import (
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// eventAPI is the loaded CUPTI, as the typed Event and Metric API sees it.
type eventAPI struct {
	*calls
	view abi.View
	// gpus is the library that has the driver. It is usable only if noDriver is nil.
	gpus     *library.Library
	noDriver error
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
		// CUPTI 13 has the functions but refuses them all, so it comes last.
		found, err := library.LoadCatalogue(func(path string) bool { return !strings.Contains(path, "libcupti.so.13") })
		if err != nil {
			return nil, err
		}
		l := &eventAPI{calls: loadCalls(found.CUPTI), view: found.View}
		l.gpus, l.noDriver = library.Load()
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

// maxCount bounds any count or length that CUPTI reports, and so what is
// allocated for it. Real ones stay below a few thousand.
const maxCount = 1 << 20

// misreport is the error for an answer that cannot be right.
func misreport(function, format string, args ...any) error {
	return library.Unavailable("%s reported %s: check that the library is intact and suits the driver",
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
func listIDs[T, E ~uint32](countName string, count func(*uint32) Result, listName string,
	list func(*uint64, *E) Result) ([]T, error) {
	var n uint32
	if err := check(countName, count(&n)); err != nil || n == 0 {
		return nil, err
	}
	if n > maxCount {
		return nil, misreport(countName, "a count of %d", n)
	}
	ids, first, bytes := newArray[T](int(n))
	if err := check(listName, list(&bytes, (*E)(unsafe.Pointer(first)))); err != nil {
		return nil, err
	}
	return filled(listName, ids, bytes)
}

// listIDsOf is listIDs for what belongs to a device, a domain or a metric.
func listIDsOf[T, E ~uint32, O any](owner O, countName string, count func(O, *uint32) Result, listName string,
	list func(O, *uint64, *E) Result) ([]T, error) {
	return listIDs[T](countName, func(n *uint32) Result { return count(owner, n) },
		listName, func(size *uint64, ids *E) Result { return list(owner, size, ids) })
}
