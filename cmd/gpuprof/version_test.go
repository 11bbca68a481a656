package main

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersionOf(t *testing.T) {
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123abcd"}, {Key: "vcs.modified", Value: "true"}}
	for _, c := range []struct {
		version  string
		settings []debug.BuildSetting
		want     string
	}{
		{"", nil, "gpuprof devel\nCommit:       unknown\n"},
		{"(devel)", nil, "gpuprof devel\nCommit:       unknown\n"},
		{"v1.2.3", nil, "gpuprof v1.2.3\nCommit:       unknown\n"},
		{"v1.2.3+dirty", checkout, "gpuprof v1.2.3+dirty\nCommit:       0123abcd, modified\n"},
		{"v0.0.0-20260102030405-0123456789ab", nil, "Commit:       0123456789ab\n"},
	} {
		assert.Contains(t, versionOf(&debug.BuildInfo{Main: debug.Module{Version: c.version},
			Settings: c.settings}).String(), c.want)
	}
}
