package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/backend"
	cuda "github.com/gpuprof/gpuprof/backend/cupti/collector"
	rocm "github.com/gpuprof/gpuprof/backend/rocprof/collector"
	"github.com/gpuprof/gpuprof/internal/suggest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// vendors holds every backend, built in or not: their tables need no library.
var vendors = map[tracing.Vendor]backend.Backend{tracing.CUDA: cuda.Backend(), tracing.ROCm: rocm.Backend()}

// row is one line of a list. As JSON it is its own fields.
type row interface{ cells() []any }

// A listing is what one run of a list command was asked for.
type listing struct {
	vendor tracing.Vendor
	device int
	// chip, if it is named, has its counters listed in place of the device's.
	chip   string
	args   []string
	stderr io.Writer
}

func newListCommand() *cobra.Command {
	var l listing
	format := "table"
	list := &cobra.Command{
		Use:   "list",
		Short: "List the GPUs, their counters and stall reasons, or what a filter can select",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageErrorf("name what to list: devices, domains, operations, counters or stall-reasons")
		},
	}
	add := func(use, short, heading string, args cobra.PositionalArgs, rows func() ([]row, error)) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
			l.args, l.stderr = args, cmd.ErrOrStderr()
			found, err := rows()
			if errors.Is(err, profiler.ErrInvalidConfig) {
				return usageErrorf("%w", err)
			} else if err != nil {
				return err
			}
			return writeRows(cmd.OutOrStdout(), format, heading, found)
		}}
		enumFlag(cmd, &l.vendor, "vendor", "the vendor, if not the one whose GPU is found", tracing.CUDA, tracing.ROCm)
		enumFlag(cmd, &format, "format", "how to print the list", "table", "json")
		list.AddCommand(cmd)
		return cmd
	}
	add("devices", "List the GPUs that a program would see",
		"ORDINAL\tNAME\tARCHITECTURE\tPROCESSORS\tMEMORY\tPCI ADDRESS\tUUID", cobra.NoArgs, l.deviceRows)
	add("domains", "List the neutral and native domains",
		"DOMAIN\tOPERATIONS\tDELIVERY\tNATIVE", cobra.NoArgs, l.domainRows)
	add("operations [FILTER...]", "List the operations that a filter selects, or those of all neutral domains",
		"DOMAIN\tOPERATION", cobra.ArbitraryArgs, l.operationRows)
	l.counterFlags(add("counters [PATTERN]",
		"List the hardware counters, or those whose names contain a text or match a glob",
		"NAME\tUNIT\tBLOCK\tDESCRIPTION", cobra.MaximumNArgs(1), l.counterRows))
	l.deviceFlag(add("stall-reasons", "List what PC sampling tells apart on a GPU",
		"NAME\tGROUP", cobra.NoArgs, l.stallRows))
	return list
}

func (l *listing) open() (*profiler.Profiler, error) {
	return profiler.Open(profiler.Options{Vendor: l.vendor, ListOnly: true})
}

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

func writeRows(w io.Writer, format, heading string, rows []row) error {
	if format == "json" {
		return writeJSON(w, append([]row{}, rows...))
	}
	lines := []string{heading}
	for _, r := range rows {
		cells := r.cells()
		lines = append(lines, fmt.Sprintf(strings.Repeat("\t%v", len(cells))[1:], cells...))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

// catalogue describes the library that a recording would load, or else the
// newest release in the tables.
func (l *listing) catalogue() (tracing.Vendor, []tracing.DomainInfo) {
	p, err := l.open()
	if err == nil {
		return p.Info().Vendor, p.Domains()
	}
	vendor := cmp.Or(l.vendor, tracing.CUDA)
	notify(l.stderr, "no library can be loaded here, so this is the newest %s release that gpuprof knows", vendor)
	return vendor, vendors[vendor].Domains()
}

type deviceRow struct {
	Ordinal      uint32         `json:"ordinal"`
	Vendor       tracing.Vendor `json:"vendor"`
	Name         string         `json:"name"`
	Architecture string         `json:"architecture"`
	Processors   uint32         `json:"processors"`
	Memory       uint64         `json:"memory_bytes"`
	PCIAddress   string         `json:"pci_address"`
	UUID         string         `json:"uuid"`
}

func (r deviceRow) cells() []any {
	return []any{
		r.Ordinal, r.Name, r.Architecture, r.Processors,
		fmt.Sprintf("%.1f GiB", float64(r.Memory)/(1<<30)), r.PCIAddress, r.UUID,
	}
}

func (l *listing) deviceRows() (rows []row, err error) {
	p, err := l.open()
	if err != nil {
		return nil, err
	}
	devices, err := p.Devices()
	for _, d := range devices {
		rows = append(rows, deviceRow{
			d.Ordinal, d.Vendor, d.Name, d.Architecture, d.Processors, d.Memory, d.PCIAddress, d.UUID,
		})
	}
	return rows, err
}

type domainRow struct {
	Domain     tracing.Domain   `json:"domain"`
	Operations int              `json:"operations"`
	Buffered   bool             `json:"buffered"`
	Callback   bool             `json:"callback"`
	Native     []tracing.Domain `json:"native"`
}

func (r domainRow) cells() []any {
	var deliveries []string
	if r.Buffered {
		deliveries = append(deliveries, "buffered")
	}
	if r.Callback {
		deliveries = append(deliveries, "callback")
	}
	return []any{r.Domain, r.Operations, strings.Join(deliveries, ","), cmp.Or(suggest.Join(r.Native, ","), "-")}
}

func (l *listing) domainRows() (rows []row, err error) {
	_, domains := l.catalogue()
	for _, d := range domains {
		native := append([]tracing.Domain{}, d.Native...) // never null in JSON
		rows = append(rows, domainRow{d.Domain, len(d.Operations), d.Buffered, d.Callback, native})
	}
	return rows, nil
}

type operationRow struct {
	Domain    tracing.Domain    `json:"domain"`
	Operation tracing.Operation `json:"operation"`
}

func (r operationRow) cells() []any { return []any{r.Domain, r.Operation} }

func (l *listing) operationRows() (rows []row, err error) {
	filter, err := tracing.ParseFilter(strings.Join(l.args, ","))
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	vendor, domains := l.catalogue()
	selection, err := filter.Resolve(vendor, domains)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	for _, domain := range selection.Ignored() {
		notify(l.stderr, "%s has no domain %s", vendor, domain)
	}
	for _, d := range domains {
		neutral := !strings.Contains(string(d.Domain), ".")
		for _, operation := range d.Operations {
			if filter.IsZero() && neutral || selection.Has(d.Domain, operation) {
				rows = append(rows, operationRow{d.Domain, operation})
			}
		}
	}
	return rows, nil
}

type stallRow struct {
	Name  string             `json:"name"`
	Group tracing.StallGroup `json:"group"`
}

func (r stallRow) cells() []any { return []any{r.Name, r.Group} }

func (l *listing) deviceFlag(cmd *cobra.Command) {
	cmd.Flags().IntVar(&l.device, "device", 0, "the GPU's `ordinal`")
}

func (l *listing) stallRows() (rows []row, err error) {
	p, err := l.open()
	if err != nil {
		return nil, err
	}
	reasons, err := p.StallReasons(l.device)
	for _, reason := range reasons {
		rows = append(rows, stallRow(reason))
	}
	return rows, err
}
