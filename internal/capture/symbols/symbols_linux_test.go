package symbols

import (
	"debug/elf"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

// library is a build of testdata/library.c, from which the linker has dropped a large function.
type library struct {
	path, buildID string
	symbols       map[string]elf.Symbol
}

func build(t testing.TB, flags string) library {
	return compile(t, flags+" -shared -fPIC -nostdlib")
}

func compile(t testing.TB, flags string) library {
	if _, err := exec.LookPath("gcc"); err != nil {
		sdktest.Skip(t, "needs gcc")
	}
	l := library{path: filepath.Join(t.TempDir(), "library.so"), symbols: map[string]elf.Symbol{}}
	output, err := exec.Command("gcc", append(strings.Fields(flags), "-O1", "-fvisibility=hidden",
		"-ffunction-sections", "-Wl,--gc-sections,--build-id", "testdata/library.c", "-o", l.path)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	f, err := elf.Open(l.path)
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	all, err := f.Symbols()
	require.NoError(t, err)
	for _, s := range all {
		l.symbols[s.Name] = s
	}
	l.buildID = buildID(f)
	require.NotEmpty(t, l.buildID)
	return l
}

// identity is what an agent would say of the library now.
func (l library) identity(t testing.TB) Identity {
	info, err := os.Stat(l.path)
	require.NoError(t, err)
	return Identity{
		Path: l.path, BuildID: l.buildID,
		Inode: inode(info), Size: uint64(info.Size()), Modified: uint64(info.ModTime().UnixNano()),
	}
}

// read returns the frames at each address of a function.
func (l library) read(f *File, function string) (all [][]tracing.Frame) {
	s := l.symbols[function]
	for address := s.Value; address < s.Value+s.Size; address++ {
		all = append(all, f.Read(0, address))
	}
	return all
}

func open(id Identity) *File { return new(Files).Get(id) }

func TestLinesAndInlinedCalls(t *testing.T) {
	source, err := filepath.Abs("testdata/library.c")
	require.NoError(t, err)
	for _, flags := range []string{"-gdwarf-5", "-gdwarf-4 -gz", "-g -flto"} {
		l := build(t, flags)
		all := l.read(open(l.identity(t)), "hidden")
		assert.Contains(t, all, []tracing.Frame{
			{Function: "inner", File: source, Line: 6}, {Function: "hidden", File: source, Line: 10},
		}, flags)
		for _, frames := range all {
			assert.Equal(t, "hidden", frames[len(frames)-1].Function, flags)
		}
	}
}

func TestAStrippedFunctionDoesNotTakeItsNeighboursName(t *testing.T) {
	l := build(t, "")
	assert.Equal(t, []tracing.Frame{{Function: "hidden"}}, l.read(open(l.identity(t)), "hidden")[0])
	require.NoError(t, exec.Command("strip", l.path).Run())
	f := open(l.identity(t))
	assert.Empty(t, slices.Concat(l.read(f, "hidden")...))
	assert.Equal(t, []tracing.Frame{{Function: "exported"}}, l.read(f, "exported")[0])
	assert.Empty(t, f.Read(0, l.symbols["exported"].Value+l.symbols["exported"].Size))
}

// splitDebugFile moves a library's symbols and DWARF into a file beside it, and returns its path.
func (l library) splitDebugFile(t testing.TB) string {
	path := l.path + ".debug"
	require.NoError(t, exec.Command("objcopy", "--only-keep-debug", "--compress-debug-sections", l.path, path).Run())
	require.NoError(t, exec.Command("objcopy", "--strip-all", "--add-gnu-debuglink="+path, l.path).Run())
	return path
}

func TestASeparateDebugFile(t *testing.T) {
	l := build(t, "-g")
	hidden := func() [][]tracing.Frame { return l.read(open(l.identity(t)), "hidden") }
	want := hidden()
	require.NotZero(t, want[0][0].Line)

	beside := l.splitDebugFile(t)
	assert.Equal(t, want, hidden(), "beside the library")

	below := filepath.Join(filepath.Dir(beside), ".debug", filepath.Base(beside))
	require.NoError(t, os.Mkdir(filepath.Dir(below), 0o700))
	require.NoError(t, os.Rename(beside, below))
	require.NoError(t, os.Rename(build(t, "-g -Dhidden=renamed").splitDebugFile(t), beside))
	assert.Equal(t, want, hidden(), "in .debug, with another build's beside the library")

	require.NoError(t, os.Remove(below))
	assert.Empty(t, slices.Concat(hidden()...), "only another build's")
	assert.Equal(t, []tracing.Frame{{Function: "exported"}}, l.read(open(l.identity(t)), "exported")[0])
}

func TestTheDebugFileOfADeletedProgram(t *testing.T) {
	source := filepath.Join(t.TempDir(), "main.c")
	require.NoError(t, os.WriteFile(source, []byte("int pause(void);\nint main(void) { return pause(); }\n"), 0o600))
	program := compile(t, "-g "+source)
	program.splitDebugFile(t)
	id := program.identity(t)
	id.Size, id.Modified, id.Deleted = 0, 0, true
	cmd := exec.CommandContext(t.Context(), program.path)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	require.NoError(t, os.Remove(program.path))

	frames := open(id).Read(uint32(cmd.Process.Pid), program.symbols["main"].Value)
	assert.Equal(t, []tracing.Frame{{Function: "main", File: source, Line: 2}}, frames)
}

func TestOnlyTheLoadedFileIsRead(t *testing.T) {
	l := build(t, "-g")
	for name, c := range map[string]struct {
		change func(*Identity)
		named  bool
	}{
		"the same":                    {func(*Identity) {}, true},
		"another build":               {func(id *Identity) { id.BuildID = "other" }, false},
		"written to":                  {func(id *Identity) { id.Modified++ }, false},
		"another inode":               {func(id *Identity) { id.Inode++ }, false},
		"known only by its build id":  {func(id *Identity) { id.Inode, id.Size = 1, 0 }, true},
		"replaced by a similar build": {func(id *Identity) { id.Inode, id.Size, id.Deleted = 1, 0, true }, false},
	} {
		id := l.identity(t)
		c.change(&id)
		assert.Equal(t, c.named, len(l.read(open(id), "hidden")[0]) > 0, name)
	}

	f := open(l.identity(t))
	require.NotEmpty(t, l.read(f, "hidden")[0])
	require.NoError(t, os.Truncate(l.path, 0))
	assert.Empty(t, l.read(f, "exported")[0], "it was cut short while it was mapped")

	id := l.identity(t)
	require.NoError(t, os.Remove(l.path))
	require.NoError(t, syscall.Mkfifo(l.path, 0o600))
	assert.Empty(t, l.read(open(id), "hidden")[0], "a pipe has taken its place")
}

func FuzzFile(f *testing.F) {
	l := build(f, "-g -Wl,-z,noseparate-code,-z,norelro")
	require.NoError(f, exec.Command("objcopy", "--add-gnu-debuglink="+l.path, l.path).Run()) // to fuzz that too
	image, err := os.ReadFile(l.path)
	require.NoError(f, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		changed := slices.Clone(image)
		for range 1 + random.IntN(8) {
			changed[random.IntN(len(changed))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
		}
		f.Add(changed)
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		l := l
		l.path = filepath.Join(t.TempDir(), "library.so")
		require.NoError(t, os.WriteFile(l.path, image, 0o600))
		file := open(l.identity(t))
		for _, frame := range slices.Concat(l.read(file, "hidden")...) {
			assert.LessOrEqual(t, len(frame.Function)+len(frame.File), 2*maxName+1)
			assert.GreaterOrEqual(t, frame.Line, 0)
		}
		if file.file != nil {
			require.NoError(t, file.file.Close())
		}
	})
}
