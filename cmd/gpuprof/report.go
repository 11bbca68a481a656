package main

import (
	"fmt"
	"io"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/internal/report"
)

func newReportCommand() *cobra.Command {
	options, format, name, strict := report.Options{By: report.ByKernel}, "table", "", false
	var sourceDir string
	cmd := &cobra.Command{
		Use:   "report FILE...",
		Short: "Sum up traces: where the time went, and what was lost",
		Example: `  gpuprof report run.gpuprof
  gpuprof report run.gpuprof --by line
  gpuprof report run.gpuprof --format html --source . > run.html
  gpuprof report run.gpuprof --from 2s --to 2.5s --name 'gemm|attn'
  gpuprof report rank*.gpuprof --by device --format json --strict`,
		Args: func(_ *cobra.Command, files []string) (err error) {
			if len(files) == 0 {
				return usageErrorf("name at least one trace file")
			}
			if name != "" {
				if options.Name, err = regexp.Compile(name); err != nil {
					return usageErrorf("--name: %w", err)
				}
			}
			return options.Check()
		},
		RunE: func(cmd *cobra.Command, files []string) error {
			sources, err := allowedSources(cmd.OutOrStdout(), sourceDir)
			if err != nil {
				return err
			}
			r, err := writeReport(cmd.OutOrStdout(), cmd.ErrOrStderr(), format, options, sources, files)
			if err != nil {
				return err
			}
			hasLines := r.Totals.PCSamples != nil && (options.By == report.ByLine || format == "html")
			if hasLines && sources == (report.Sources{}) {
				notify(cmd.ErrOrStderr(),
					"no source is quoted, as the output is not a terminal: allow a directory with --source")
			}
			if format == "csv" {
				tellBesideCSV(cmd.ErrOrStderr(), "the trace", r.Complete, r.Lost, r.Notices)
			}
			if strict && !r.Complete {
				return &exitError{statusGate, fmt.Errorf("--strict: the trace is %s", r.Lost)}
			}
			return nil
		},
	}
	enumFlag(cmd, &options.By, "by", "what a row stands for", report.ByKernel, report.ByRegion, report.ByAPI,
		report.ByLine, report.ByDevice, report.ByProcess)
	enumFlag(cmd, &format, "format", "a table has the longest rows, JSON and CSV have all, and HTML adds a timeline",
		"table", "json", "csv", "html")
	windowFlags(cmd, &options.Window)
	cmd.Flags().StringVar(&name, "name", "", "keep only the rows whose name matches `REGEXP`")
	cmd.Flags().StringVar(&sourceDir, "source", "",
		"quote source from within `DIR`; by default only a terminal gets any")
	cobra.CheckErr(cmd.MarkFlagDirname("source"))
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with status 3 if a trace is incomplete")
	return cmd
}

func allowedSources(stdout io.Writer, dir string) (report.Sources, error) {
	if dir == "" {
		return report.SourcesFor(stdout), nil
	}
	sources, err := report.SourcesIn(dir)
	if err != nil {
		return sources, usageErrorf("--source: %w", err)
	}
	return sources, nil
}

func writeReport(
	stdout, stderr io.Writer, format string, options report.Options, sources report.Sources, paths []string,
) (*report.Report, error) {
	if format == "html" {
		return printPage(stdout, stderr, options, sources, paths)
	}
	builder := report.New(options)
	if err := addInputs(builder, stderr, paths...); err != nil {
		return nil, err
	}
	r := builder.Report()
	r.ReadSources(sources)
	return r, writeResult(stdout, format, r)
}

func windowFlags(cmd *cobra.Command, w *report.Window) {
	cmd.Flags().DurationVar(&w.From, "from", 0, "leave out what comes before this time of the recording, such as 1.5s")
	cmd.Flags().DurationVar(&w.To, "to", 0, "leave out what comes from this time of the recording on")
}

// addInputs merges trace files into one recording of a builder.
func addInputs(builder *report.Builder, stderr io.Writer, paths ...string) error {
	in, err := openInputs(stderr, paths...)
	if err != nil {
		return err
	}
	defer in.close()
	return in.copyTo(builder.Begin(in.Header()))
}
