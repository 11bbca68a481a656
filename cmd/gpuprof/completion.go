package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/tracing"
)

// addCompletion adds "gpuprof completion", and completes the other commands' arguments. Call it after
// SetOut, because cobra's completion command keeps the writer that it finds.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completeArguments(root)
}

func completeArguments(cmd *cobra.Command) {
	switch strings.TrimPrefix(cmd.CommandPath(), "gpuprof ") {
	case "completion":
		cmd.RunE = func(*cobra.Command, []string) error {
			return usageErrorf("name the shell: bash, zsh, fish or powershell")
		}
	case "report", "diff", "export":
		cmd.ValidArgsFunction = completeTraces
	case "list operations":
		cmd.ValidArgsFunction = completeFilter
	}
	// A command's Use names its arguments, if it has any.
	if cmd.ValidArgsFunction == nil && cmd.Use == cmd.Name() {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	// Registering fails where there is no such flag, or that has its own.
	_ = cmd.RegisterFlagCompletionFunc("trace", completeFilter)
	_ = cmd.RegisterFlagCompletionFunc("stacks",
		cobra.FixedCompletions([]string{"all", "python", "none"}, cobra.ShellCompDirectiveNoFileComp))
	for _, name := range []string{
		"thread-trace", "kernel", "counters", "launches", "sample-counters", "sample-period", "delay", "duration",
		"timeout", "from", "to", "name", "fail-above", "device", "chip",
	} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	for _, sub := range cmd.Commands() {
		completeArguments(sub)
	}
}

var completeTraces = cobra.FixedCompletions([]string{"gpuprof", "json", "csv", "gz"},
	cobra.ShellCompDirectiveFilterFileExt)

// completeFilter completes a filter's last item. It asks only the tables, since
// a key press must not start a driver.
func completeFilter(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	// Cobra's bash script would repeat all up to the colon, as it escapes the comma.
	if _, rest, _ := strings.Cut(word, ","); strings.Contains(rest, ":") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	earlier := word[:strings.LastIndex(word, ",")+1]
	item := word[len(earlier):]
	domain, _, hasOperation := strings.Cut(item, ":")
	var chosen tracing.Vendor
	if flag := cmd.Flags().Lookup("vendor"); flag != nil {
		chosen = tracing.Vendor(flag.Value.String())
	}
	matches := map[string]bool{}
	offer := func(text string) {
		if strings.HasPrefix(text, item) {
			matches[earlier+text] = true
		}
	}
	for vendor, b := range vendors {
		if chosen != "" && chosen != vendor {
			continue
		}
		for _, d := range b.Domains() {
			offer(string(d.Domain))
			if hasOperation && string(d.Domain) == domain {
				for _, operation := range d.Operations {
					offer(domain + ":" + string(operation))
				}
			}
		}
	}
	// No space follows, as a colon or a comma may.
	return slices.Sorted(maps.Keys(matches)), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
