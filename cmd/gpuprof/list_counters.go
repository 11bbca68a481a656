package main

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/spf13/cobra"

	_ "github.com/gpuprof/gpuprof/backend/rocprof/metrics/definitions" // for --chip
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

type counterRow struct {
	Name        string `json:"name"`
	Unit        string `json:"unit"`
	Block       string `json:"block"`
	Description string `json:"description"`
}

func (r counterRow) cells() []any {
	return []any{r.Name, cmp.Or(r.Unit, "-"), cmp.Or(r.Block, "-"), strings.Join(strings.Fields(r.Description), " ")}
}

func (l *listing) counterFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.chip, "chip", "", "a chip's `name`, such as GH100 or gfx942, which needs no GPU")
	l.deviceFlag(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("chip") && cmd.Flags().Changed("device") {
			return usageErrorf("give --chip or --device, not both")
		}
		return nil
	}
}

func (l *listing) counters() ([]tracing.Counter, error) {
	if l.chip == "" {
		p, err := l.open()
		if errors.Is(err, profiler.ErrUnavailable) {
			return nil, errors.Join(err, errors.New("with no GPU, name a chip: --chip GH100 or --chip gfx942, say"))
		} else if err != nil {
			return nil, err
		}
		return p.Counters(l.device)
	}
	maker := tracing.CUDA
	if strings.HasPrefix(strings.ToLower(l.chip), "gfx") {
		maker = tracing.ROCm
	}
	if l.vendor != "" && l.vendor != maker {
		return nil, usageErrorf("%s is not a chip of --vendor %s", l.chip, l.vendor)
	}
	return vendors[maker].ChipCounters(l.chip)
}

// counterRows lists the counters whose names contain the pattern or, if it is a glob, match
// it, in any letter case.
func (l *listing) counterRows() (rows []row, err error) {
	pattern := strings.Join(l.args, "")
	glob := strings.ToLower(pattern)
	if !strings.ContainsAny(glob, "*?[") {
		glob = "*" + glob + "*"
	}
	if _, err := path.Match(glob, ""); err != nil {
		return nil, usageErrorf("%q: %w", pattern, err)
	}
	counters, err := l.counters()
	if err != nil {
		return nil, err
	}
	for _, c := range counters {
		if matches, _ := path.Match(glob, strings.ToLower(c.Name)); matches {
			rows = append(rows, counterRow(c))
		}
	}
	if len(rows) == 0 {
		notify(l.stderr, "none of the %d counters matches %q", len(counters), pattern)
	}
	return rows, nil
}
