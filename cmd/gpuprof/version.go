package main

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/doctor"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// versionInfo is what "gpuprof version" prints. Commit is empty if it is unknown.
type versionInfo struct {
	Version     string       `json:"version"`
	Commit      string       `json:"commit"`
	Modified    bool         `json:"modified"`
	Go          string       `json:"go"`
	Platform    string       `json:"platform"`
	Backends    []doctor.SDK `json:"backends"`
	TraceFormat string       `json:"trace_format"`
}

func newVersionCommand() *cobra.Command {
	format := "table"
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version, and what this build can record and read",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			build, _ := debug.ReadBuildInfo()
			v := versionOf(cmp.Or(build, new(debug.BuildInfo)))
			if format == "json" {
				return writeJSON(cmd.OutOrStdout(), v)
			}
			_, err := io.WriteString(cmd.OutOrStdout(), v.String())
			return err
		},
	}
	enumFlag(cmd, &format, "format", "how to print it", "table", "json")
	return cmd
}

// "go install" of an untagged commit leaves that commit in the version alone.
var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

func versionOf(build *debug.BuildInfo) versionInfo {
	v := versionInfo{
		Version: cmp.Or(strings.Trim(build.Main.Version, "()"), "devel"),
		Go:      runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Backends: doctor.SDKs(),
		TraceFormat: tracefile.Version(),
	}
	if parts := pseudoVersion.FindStringSubmatch(v.Version); parts != nil {
		v.Commit = parts[1]
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			v.Commit = setting.Value
		case "vcs.modified":
			v.Modified = setting.Value == "true"
		}
	}
	return v
}

func (v versionInfo) String() string {
	text := "gpuprof " + v.Version + "\n"
	line := func(name, value string) { text += fmt.Sprintf("%-14s%s\n", name+":", value) }
	if v.Modified {
		v.Commit += ", modified"
	}
	line("Commit", cmp.Or(v.Commit, "unknown"))
	line("Go", v.Go+" "+v.Platform)
	for _, sdk := range v.Backends {
		state := "not built in"
		if sdk.BuiltIn {
			state = "built in"
		}
		line("Backend "+string(sdk.Vendor),
			fmt.Sprintf("%s; knows %s %s", state, sdk.Name, strings.Join(sdk.Releases, ", ")))
	}
	line("Trace format", v.TraceFormat)
	return text
}
