package ingest

import (
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestTheLargestRecordFitsTheSorterAndComesBack(t *testing.T) {
	var full, parsed Record
	memory := (*words)(unsafe.Pointer(&full))
	for i := range memory {
		memory[i] = math.MaxUint32
	}
	stored := full.append(nil)
	assert.LessOrEqual(t, len(stored), 255)
	parsed.parse(stored)
	assert.Equal(t, full, parsed)
}
