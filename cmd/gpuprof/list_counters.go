package main

import (
	"cmp"
	"errors"
	"io"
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

// counterSource says whose counters to list: the chip's if it is named, or else the device's.
type counterSource struct {
	chip   string
	device int
}

func (s *counterSource) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.chip, "chip", "", "a chip's `name`, such as GH100 or gfx942, which needs no GPU")
	deviceFlag(cmd, &s.device)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("chip") && cmd.Flags().Changed("device") {
			return usageErrorf("give --chip or --device, not both")
		}
		return nil
	}
}

func (s *counterSource) counters(vendor tracing.Vendor) ([]tracing.Counter, error) {
	if s.chip == "" {
		p, err := profiler.Open(profiler.Options{Vendor: vendor, ListOnly: true})
		if errors.Is(err, profiler.ErrUnavailable) {
			return nil, errors.Join(err, errors.New("with no GPU, name a chip: --chip GH100 or --chip gfx942, say"))
		} else if err != nil {
			return nil, err
		}
		return p.Counters(s.device)
	}
	maker := tracing.CUDA
	if strings.HasPrefix(strings.ToLower(s.chip), "gfx") {
		maker = tracing.ROCm
	}
	if vendor != "" && vendor != maker {
		return nil, usageErrorf("%s is not a chip of --vendor %s", s.chip, vendor)
	}
	return vendors[maker].ChipCounters(s.chip)
}

// rows lists the counters whose names contain pattern or, if it is a glob, match
// it, in any letter case.
func (s *counterSource) rows(stderr io.Writer, vendor tracing.Vendor, pattern string) (rows []row, err error) {
	glob := strings.ToLower(pattern)
	if !strings.ContainsAny(glob, "*?[") {
		glob = "*" + glob + "*"
	}
	if _, err := path.Match(glob, ""); err != nil {
		return nil, usageErrorf("%q: %w", pattern, err)
	}
	counters, err := s.counters(vendor)
	if err != nil {
		return nil, err
	}
	for _, c := range counters {
		if matches, _ := path.Match(glob, strings.ToLower(c.Name)); matches {
			rows = append(rows, counterRow(c))
		}
	}
	if len(rows) == 0 {
		notify(stderr, "none of the %d counters matches %q", len(counters), pattern)
	}
	return rows, nil
}
