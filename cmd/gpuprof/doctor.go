package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/doctor"
)

func newDoctorCommand() *cobra.Command {
	var d doctor.Doctor
	format, probe := "table", ""
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what can be recorded on this machine, and say how to fix the rest",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if probe != "" {
				return doctor.Probe(probe)
			}
			if d.Timeout <= 0 {
				return usageErrorf("--timeout is %v: it must be positive", d.Timeout)
			}
			d.Program, err = os.Executable()
			if err != nil {
				return err
			}
			// The terminal's signals do not reach the checks, which have sessions of their own.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			r, err := d.Examine(ctx)
			stop()
			if err != nil {
				return err
			}
			if format == "json" {
				err = writeJSON(cmd.OutOrStdout(), r)
			} else {
				err = r.WriteTable(cmd.OutOrStdout())
			}
			if err != nil || r.CanRecord {
				return err
			}
			return errors.New("nothing can be recorded here; reading and converting traces needs no GPU")
		},
	}
	enumFlag(cmd, &format, "format", "how to print the findings", "table", "json")
	cmd.Flags().DurationVar(&d.Timeout, "timeout", time.Minute, "how long each check may take")
	cmd.Flags().StringVar(&probe, "probe", "", "run one check in this process, for the doctor that started it")
	cmd.Flags().Lookup("probe").Hidden = true
	return cmd
}
