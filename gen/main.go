// Gen turns a vendor's C headers into Go, in two stages.
//
//	go run ./gen add [-replace] SDK INCLUDE_DIR...
//
// merges one release's headers into the description gen/abi/SDK.abi, and prints
// what the release changes.
//
//	go run ./gen emit SDK
//
// writes the backend's generated files from the description. It is what
// "go generate" runs, and needs no SDK; if the environment names one, it adds
// that first. See docs/internals/sdk-releases.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/cupti"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/gen/internal/rocprof"
)

var profiles = map[string]*profile.Profile{
	cupti.Profile.Name:   cupti.Profile,
	rocprof.Profile.Name: rocprof.Profile,
}

const usageText = `usage: go run ./gen add [-replace] SDK INCLUDE_DIR...
       go run ./gen emit SDK`

var errUsage = errors.New("wrong usage")

func main() {
	err := run(os.Args[1:], os.Stdout)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "gen:", err)
	if errors.Is(err, errUsage) {
		fmt.Fprintln(os.Stderr, usageText)
		os.Exit(2)
	}
	os.Exit(1)
}

func run(args []string, out io.Writer) error {
	if len(args) == 0 || args[0] != "add" && args[0] != "emit" {
		return fmt.Errorf("%w: the command is add or emit", errUsage)
	}
	command, replace := args[0], false
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if command == "add" {
		flags.BoolVar(&replace, "replace", false, "read a described release again")
	}
	if err := flags.Parse(args[1:]); err != nil {
		return fmt.Errorf("%w: %w", errUsage, err)
	}
	p := profiles[flags.Arg(0)]
	if p == nil {
		return fmt.Errorf("%w: unknown SDK %q: choose from %s", errUsage, flags.Arg(0),
			strings.Join(model.Names(profiles), ", "))
	}
	dirs := flags.Args()[1:]
	if command == "add" && len(dirs) == 0 {
		return fmt.Errorf("%w: add needs an include folder", errUsage)
	}
	if command == "emit" && len(dirs) > 0 {
		return fmt.Errorf("%w: emit takes no folder", errUsage)
	}

	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/gpuprof/gpuprof").Output()
	if err != nil {
		return fmt.Errorf("find the module's root: %w: run this inside the checkout", err)
	}
	g, err := open(strings.TrimSpace(string(root)), p, out)
	if err != nil {
		return err
	}
	if command == "add" {
		return g.add(dirs, replace)
	}
	return g.emit()
}
