// Package hoststack gives the launches of a process under "gpuprof record" their Python and native stacks.
//
// Its C runs in the agent. That sends each distinct stack once, as code objects and addresses, and after
// that only its number. A Table, in gpuprof, turns those into frames.
package hoststack

import (
	"embed"
	"fmt"
	"slices"
)

// Source is the C that goes into the agent.
//
//go:embed *.c *.h
var Source embed.FS

// Mode says which frames to collect. Its values are those of enum stack_mode. It is a pflag.Value.
type Mode uint32

// The modes.
const (
	None Mode = iota
	Python
	All
)

var modeNames = []string{None: "none", Python: "python", All: "all"}

func (m Mode) String() string { return modeNames[m] }

// Set takes what String returns.
func (m *Mode) Set(name string) error {
	i := slices.Index(modeNames, name)
	if i < 0 {
		return fmt.Errorf("it must be %v, %v or %v", All, Python, None)
	}
	*m = Mode(i)
	return nil
}

// Type names the flag's value in the help.
func (*Mode) Type() string { return "frames" }
