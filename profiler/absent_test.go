//go:build !((cupti || rocm) && linux && cgo)

package profiler

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithoutABackend(t *testing.T) {
	_, err := Start(Config{Output: io.Discard})
	assert.ErrorIs(t, err, ErrNoBackend)
	assert.ErrorContains(t, err, "-tags cupti")
}
