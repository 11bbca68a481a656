package analysis

import "github.com/gpuprof/gpuprof/internal/kinds"

// Kind is what a kernel does, as far as its name tells.
type Kind = kinds.Kind

// KindOf classifies a demangled name.
func KindOf(name string) Kind { return kinds.Of(name) }

func isCollective(symbol string) bool { return kinds.IsCollective(symbol) }
