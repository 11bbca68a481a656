package display

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
)

var qualifier = regexp.MustCompile(`(\(anonymous namespace\)|\w+)::`)

// Shorten returns a demangled name in at most width columns. It gives up
// first what tells kernels apart least: the signature, then the namespaces,
// then the end, or what surrounds the operation of one of PyTorch's generic kernels.
func Shorten(name string, width int) string {
	fits := func() bool { return len(head(name, width)) == len(name) }
	if !fits() {
		name = strings.TrimPrefix(withoutParameters(name), "void ")
	}
	if !fits() {
		name = qualifier.ReplaceAllString(name, "")
	}
	if fits() {
		return name
	}
	cut := CutEnd(name, width)
	if m := genericKernel.FindStringSubmatch(name); m != nil && !strings.Contains(cut, m[2]) {
		const leastOfFunction = 5
		operation := "<…" + strings.TrimSuffix(strings.TrimSuffix(m[2], "_kernel_cuda"), "_kernel_impl") + "…>"
		return CutEnd(CutEnd(m[1], max(width-Width(operation), leastOfFunction))+operation, width)
	}
	return cut
}

// genericKernel matches the templates that run most of PyTorch's operations. Their names
// begin alike, and the innermost functor says what they do.
var genericKernel = regexp.MustCompile(`^(\w*(?:elementwise|reduce|tensor_apply)_kernel\w*)<.*\b` +
	`(\w*Functor\w*|\w+_functor|\w+Ops|\w+_kernel_cuda|\w+_scalar_kernel_impl|[a-z]+_kernel\b)`)

func withoutParameters(name string) string {
	if !strings.HasSuffix(name, ")") {
		return name
	}
	depth := 0
	for i := len(name) - 1; i > 0; i-- {
		switch name[i] {
		case ')':
			depth++
		case '(':
			depth--
			if depth == 0 {
				return name[:i]
			}
		}
	}
	return name
}

// DefaultWidth is how many columns a name gets where there is no terminal to fit.
const DefaultWidth = 72

// Name escapes the name of a function, and shortens it as [Shorten] does.
func Name(name string, width int) string {
	return Shorten(names.Escape(cmp.Or(name, "(unnamed)")), width)
}

// Path escapes a path, and shortens it by cutting off its beginning: the outermost regions
// or folders, or a GPU's model.
func Path(path string, width int) string { return CutStart(names.Escape(path), width) }
