// Package callers finds the frame of a stack that its owner can change, and describes frames.
// It goes by paths alone, since a trace is read on any machine.
package callers

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// Owner says whose code a frame is.
type Owner uint8

// The owners, from the one that says least about a program.
const (
	// Platform is the system, a language's library, a framework, and what those generate.
	Platform Owner = iota
	// Package is any other installed package, such as a server or a library of models.
	Package
	User
)

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

func oneOf(words string) string { return "(" + strings.Join(strings.Fields(words), "|") + ")" }

// PyTorch's profiler cuts the folders of sys.path off a file's name, so there only the first
// word of a path tells whose it is.
const (
	frameworks = `torch triton jax jaxlib jax_plugins tensorflow cupy cupy_backends numba numba_cuda numpy cuda nvidia`
	packages   = `accelerate aiter apex bitsandbytes datasets deepspeed diffusers einops fbgemm_gpu flash_attn
		flashinfer lightning peft pytorch_lightning ray sgl_kernel sglang timm torchaudio torchrec torchvision tqdm
		transformer_engine transformers vllm xformers`
	pythonModules = `_collections_abc abc contextlib copy copyreg dataclasses enum functools genericpath inspect os
		posixpath queue runpy selectors socket subprocess threading types typing typing_extensions warnings weakref`
	pythonFolders = `asyncio collections concurrent ctypes importlib json logging multiprocessing`
)

var (
	frameworkFile = anyOf(`(^|-packages/)` + oneOf(frameworks) + `/`)
	packageFile   = anyOf(`/(site|dist)-packages/`, `^`+oneOf(packages)+`/`, `@v\d.*\.(go|s)$`,
		`/vendor/.*\.go$`, `/\.cargo/`)
	platformFile = anyOf(
		// Python's library
		`/lib(64)?/python\d`, `^<frozen `, `^`+oneOf(pythonModules)+`\.py$`, `^`+oneOf(pythonFolders)+`/.*\.py$`,
		// The system's libraries, and those of conda and of Rust
		`^/(usr/(local/)?)?(lib(32|64|exec)?|include|go/src)/`, `^/nix/store/`, `(^|/)(sysdeps|csu|nptl)/`,
		`/((ana|mini|\.)?conda|(mini|mamba)forge|micromamba)\d*/.*(lib|include)/`, `^/rustc/`, `/\.rustup/`,
		// The sources of conda's packages, as their debug information names them
		`^/usr/local/src/conda/`,
		// The vendors' toolkits, and headers that may be installed anywhere
		`^/(opt|usr/local)/(rocm|amdgpu|nvidia|cuda)`, `/targets/\w+-linux/`,
		`/include/(c\+\+|cccl|crt|cub|cuda|hip|thrust)[/_]`,
		// Generated code
		`^<(string>|eval_with_key)`, `/\.(cache|triton)/`, `/torchinductor_`, `__triton_launcher`, `\.cudafe1\.`,
		`_cgo_gotypes\.go$`,
	)
	goLibrary = anyOf(`^(runtime|reflect|syscall|sync|net|testing|internal)[./]`)
)

// OwnerOf judges one frame.
func OwnerOf(f tracing.Frame) Owner {
	switch {
	case f.File == "", frameworkFile.MatchString(f.File):
		return Platform
	case packageFile.MatchString(f.File):
		return Package
	case platformFile.MatchString(f.File), path.Ext(f.File) != ".py" && goLibrary.MatchString(f.Function):
		return Platform
	}
	return User
}

func isPython(f tracing.Frame) bool { return strings.HasSuffix(f.File, ".py") }

// maxKnownBytes bounds the frames whose owners a Finder remembers.
const maxKnownBytes = 4 << 20

// Finder finds callers, and remembers the owners of the frames that it has seen. The zero Finder is ready.
type Finder struct {
	owners map[tracing.Frame]Owner
	bytes  int
}

// Owner is OwnerOf.
func (c *Finder) Owner(f tracing.Frame) Owner {
	f.Line = 0
	owner, known := c.owners[f]
	if !known {
		if c.owners == nil || c.bytes > maxKnownBytes {
			c.owners, c.bytes = map[tracing.Frame]Owner{}, 0
		}
		const entryBytes = 64
		owner = OwnerOf(f)
		c.owners[f] = owner
		c.bytes += entryBytes + len(f.Function) + len(f.File)
	}
	return owner
}

// Find returns the innermost frame of the user's own code. Failing that it returns the innermost of an
// installed package, whose Function then ends with " (installed)". It returns the zero Frame if the
// stack has neither.
func (c *Finder) Find(stack []tracing.Frame) (found tracing.Frame) {
	// The lines of a package's native code are in the folder where that was built, which may be any.
	if i := slices.IndexFunc(stack, isPython); i > 0 && c.Owner(stack[i]) != User {
		stack = stack[i:]
	}
	for _, f := range stack {
		switch owner := c.Owner(f); {
		case owner == User, f.File == commandFile && isCommand(stack):
			return f
		case owner == Package && found.File == "":
			found, found.Function = f, f.Function+" (installed)"
		}
	}
	return found
}

// commandFile is the file of the code of python -c, and also of what libraries compile as they run.
const commandFile = "<string>"

// isCommand reports whether a stack began with the user's python -c. A process that multiprocessing
// spawns begins with one too.
func isCommand(stack []tracing.Frame) bool {
	last := len(stack) - 1
	return stack[last].File == commandFile && (last == 0 || !strings.Contains(stack[last-1].File, "multiprocessing/"))
}

// StackOf returns the stack under which work counts. That of a graph's work is the capture's.
func StackOf(e *tracing.Event) []tracing.Frame {
	switch {
	case e.Capture != nil && len(e.Capture.Stack) > 0:
		return e.Capture.Stack
	case e.Origin != nil:
		return e.Origin.Stack
	}
	return nil
}

// Place returns "file:line", or as much of that as is known.
func Place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// Short describes a frame in a few words: "train.py:24 in main".
func Short(f tracing.Frame) string {
	if f.File == "" {
		return f.Function
	}
	return Place(path.Base(f.File), f.Line) + " in " + f.Function
}

// Text has a line for each frame, innermost first: the function, a space and its Place. It is cut
// at about 64 KiB.
func Text(stack []tracing.Frame) string {
	const maxBytes, maxPartBytes = 64 << 10, 4 << 10
	var text strings.Builder
	for i, f := range stack {
		if i > 0 {
			text.WriteByte('\n')
		}
		if text.Len() >= maxBytes {
			return text.String() + "…"
		}
		text.WriteString(names.Cut(f.Function, maxPartBytes))
		if f.File != "" {
			text.WriteString(" " + Place(names.Cut(f.File, maxPartBytes), f.Line))
		}
	}
	return text.String()
}
