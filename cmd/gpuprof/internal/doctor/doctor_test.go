package doctor

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The tests that run the checks are in cmd/gpuprof, since they need the command.

func TestEveryCheckIsWhole(t *testing.T) {
	for _, s := range sections {
		earlier := []string{""}
		for _, c := range s.checks {
			assert.Contains(t, earlier, c.needs, c.name)
			assert.NotContains(t, append(slices.Clone(earlier), workloadProbe), c.name)
			assert.NotEmpty(t, c.doing, c.name)
			assert.NotEmpty(t, c.remedy, c.name)
			earlier = append(earlier, c.name)
		}
	}
}

func TestFailureFindsTheRemedy(t *testing.T) {
	for _, c := range []struct{ text, detail, remedy string }{
		{"cupti: found none: install CUPTI, or name it", "cupti: found none", "install CUPTI, or name it"},
		{"gcc: not found\n\nInstall gcc", "gcc: not found", "Install gcc"},
		{"x.so is not CUPTI: it has no cuptiGetVersion", "x.so is not CUPTI: it has no cuptiGetVersion", ""},
	} {
		assert.Equal(t, Finding{Status: Failed, Detail: c.detail, Remedy: c.remedy}, failure(errors.New(c.text)))
	}
}
