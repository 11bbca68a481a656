package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/internal/report"
)

func newDiffCommand() *cobra.Command {
	var window report.Window
	var limit *float64
	format := "table"
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Compare two traces by kernel, region, kind of kernel and copy",
		Long: `Compare the kernels, copies and memsets of two traces, of one vendor or of two.

--fail-above gates the totals, and each region, kernel, direction of copies and the
memsets, if both traces have it and it takes at least 1% of the new total. Where counts
differ, it also gates the time per launch. Across vendors it gates only regions and
totals. A trace that is incomplete or has nothing to compare trips it too.`,
		Example: `  gpuprof diff main.gpuprof branch.gpuprof --fail-above 5
  gpuprof diff h100.json.gz mi300x.json.gz --format csv`,
		Args: func(_ *cobra.Command, files []string) error {
			if len(files) != 2 {
				return usageErrorf("name two trace files, the old and the new")
			}
			return errors.Join(checkStdin(files), window.Check())
		},
		RunE: func(cmd *cobra.Command, files []string) error {
			stderr := cmd.ErrOrStderr()
			sides := [2]*report.Builder{report.NewDiffBuilder(window), report.NewDiffBuilder(window)}
			for i, builder := range sides {
				if err := addInputs(builder, stderr, files[i]); err != nil {
					return err
				}
			}
			d := report.Compare(sides[0], sides[1])
			if err := writeResult(cmd.OutOrStdout(), format, d); err != nil {
				return err
			}
			if format == "csv" {
				tellBesideCSV(stderr, "the old trace", d.Old.Complete, d.Old.Lost, d.Old.Notices)
				tellBesideCSV(stderr, "the new trace", d.New.Complete, d.New.Lost, d.New.Notices)
			}
			if limit == nil {
				return nil
			}
			if err := d.Gate(*limit); err != nil {
				return &exitError{statusGate, fmt.Errorf("--fail-above %v: %w", *limit, err)}
			}
			return nil
		},
	}
	enumFlag(cmd, &format, "format",
		"a table has the largest changes, and JSON and CSV have all", "table", "json", "csv")
	windowFlags(cmd, &window)
	cmd.Flags().Func("fail-above",
		"exit with status 3 if GPU time grew by more than `PERCENT`", func(text string) error {
			percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
			if err != nil || percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0) {
				return errors.New("give a percentage that is not negative, such as 5 or 2.5")
			}
			limit = &percent
			return nil
		})
	return cmd
}
