//go:build cupti && linux && cgo

package collector

import (
	"os"
	"strconv"
	"strings"
	"unsafe"
)

// hasUnifiedMemory finds the allocations that were made while nothing listened. Each is a
// mapping of the driver's device for unified memory, which has some of the driver's own too.
func (l *local) hasUnifiedMemory() bool {
	const attributeIsManaged = 8 // from cuda.h
	mappings, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return false
	}
	for line := range strings.Lines(string(mappings)) {
		if !strings.Contains(line, "nvidia-uvm") {
			continue
		}
		start, _, _ := strings.Cut(line, "-")
		address, err := strconv.ParseUint(start, 16, 64)
		if err != nil {
			continue
		}
		var managed uint32
		err = l.CallDriver("cuPointerGetAttribute", uintptr(unsafe.Pointer(&managed)),
			attributeIsManaged, uintptr(address))
		if err == nil && managed != 0 {
			return true
		}
	}
	return false
}
