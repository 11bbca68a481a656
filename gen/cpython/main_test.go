package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

func TestTheTableIsCurrent(t *testing.T) {
	supported, _ := sdktest.Pythons(t)
	var includes []string
	for _, python := range supported {
		includes = append(includes, python.Include())
	}
	made, err := table(includes)
	require.NoError(t, err)
	checkedIn, err := os.ReadFile("../../internal/capture/hoststack/python_gen.h")
	require.NoError(t, err)
	assert.Equal(t, string(made), string(checkedIn))
}

func TestAFolderWithoutHeaders(t *testing.T) {
	folder := t.TempDir()
	_, err := table([]string{folder})
	assert.ErrorContains(t, err, "read the headers in "+folder)
	assert.ErrorContains(t, err, "Python.h")
}
