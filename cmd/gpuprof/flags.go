package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/outfile"
	"github.com/gpuprof/gpuprof/tracing"
)

// enumFlag defines a flag that takes one of the choices. Its default is what
// value holds.
func enumFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	e := &enumValue[T]{value: value}
	for _, choice := range choices {
		e.choices = append(e.choices, string(choice))
	}
	cmd.Flags().Var(e, name, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name,
		cobra.FixedCompletions(e.choices, cobra.ShellCompDirectiveNoFileComp)))
}

type enumValue[T ~string] struct {
	value   *T
	choices []string
}

func (e *enumValue[T]) String() string { return string(*e.value) }
func (e *enumValue[T]) Type() string   { return strings.Join(e.choices, "|") }

func (e *enumValue[T]) Set(s string) error {
	// A choice such as label:KEY stands for any key.
	choice := s
	if kind, key, _ := strings.Cut(s, ":"); key != "" {
		choice = kind + ":KEY"
	}
	if !slices.Contains(e.choices, choice) {
		return fmt.Errorf("choose from %s", strings.Join(e.choices, ", "))
	}
	*e.value = T(s)
	return nil
}

// explainFlag adds a hint to the error for a flag that other commands have, and this one lacks.
func explainFlag(cmd *cobra.Command, err error) error {
	var unknown interface{ GetSpecifiedName() string }
	if !errors.As(err, &unknown) || !strings.HasPrefix(err.Error(), "unknown") {
		return err
	}
	switch name := unknown.GetSpecifiedName(); {
	case name == "version":
		return fmt.Errorf("%w: run 'gpuprof version'", err)
	case (name == "o" || name == "output") && cmd.Flags().Lookup("format") != nil:
		return fmt.Errorf("%w: the result goes to standard output, so add > FILE", err)
	}
	return err
}

// labelFlag defines --label, which may be repeated.
func labelFlag(cmd *cobra.Command, labels *[]tracing.Label) {
	cmd.Flags().Func("label", "keep only the events with the pprof label `KEY=VALUE`", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return errors.New("write KEY=VALUE")
		}
		*labels = append(*labels, tracing.Label{Key: key, Value: value})
		return nil
	})
}

// outputFlags defines --output, with a default path, and --force.
func outputFlags(cmd *cobra.Command, d *outfile.Destination, path, usage string) {
	cmd.Flags().StringVarP(&d.Path, "output", "o", path, usage)
	cmd.Flags().BoolVar(&d.Force, "force", false, "overwrite the output even if it is a trace")
}
