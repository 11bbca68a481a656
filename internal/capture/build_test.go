package capture

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHowToBuildNamesWhatIsMissing(t *testing.T) {
	assert.Equal(t, "it was built for darwin: build it for Linux, with cgo and -tags rocm",
		howToBuild("darwin", true, "rocm"))
	assert.Equal(t, "it was built without cgo: build it with CGO_ENABLED=1, a C compiler and -tags cupti",
		howToBuild("linux", true, "cupti"))
	assert.Equal(t, "it was built without the tag: build it with -tags cupti", howToBuild("linux", false, "cupti"))
}
