package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMirror(t *testing.T) {
	want, err := os.ReadFile("testdata/toy.golden")
	require.NoError(t, err)
	got, err := mirror("testdata/toy.h", "toy", "toy_")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got))
}

func TestWhatGoCannotMirror(t *testing.T) {
	for member, want := range map[string]string{
		"uint32_t m : 3;":           "the member m of struct s has no type in Go",
		"double m;":                 "the member m of struct s has no type in Go",
		"union { int a, b; } m;":    "the member m of struct s has no type in Go",
		"struct { int a; } m;":      "the member m of struct s has no type in Go",
		"uint32_t count; char m[];": "the member m of struct s has no type in Go",
		"pid_t m;":                  "bad.h:1",
	} {
		header := filepath.Join(t.TempDir(), "bad.h")
		require.NoError(t, os.WriteFile(header, []byte("struct s { "+member+" };\n"), 0o600))
		_, err := mirror(header, "bad", "")
		assert.ErrorContains(t, err, want, member)
	}
}
