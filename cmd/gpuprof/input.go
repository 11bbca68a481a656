package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// sink takes one recording.
type sink interface {
	Write(*tracing.Batch) error
	Close(tracing.Stats) error
}

// inputs is a tracing.Reader of open files, merged. A cut or damage is no error: it is
// told on stderr, Next ends with io.EOF, and Stats says incomplete.
type inputs struct {
	tracing.Reader
	files    []inputFile
	stderr   io.Writer
	progress *progress
	err      error // of Next
	unread   bool  // some file goes on after its trace
}

// stdinPath stands for standard input among the files of a command.
const stdinPath = "-"

type inputFile struct {
	file   *os.File
	name   string // for the user
	reader tracing.Reader
	rest   *bufio.Reader // of a trace file that is not gzipped, or nil
}

// openInputs opens traces of any format. The caller must close them.
func openInputs(stderr io.Writer, paths ...string) (*inputs, error) {
	if err := checkStdin(paths); err != nil {
		return nil, err
	}
	paths = withoutRepeats(stderr, paths)
	in := &inputs{stderr: stderr, progress: newProgress(stderr, paths)}
	var readers []tracing.Reader
	for _, path := range paths {
		file, err := openInput(path)
		if err != nil {
			in.close()
			return nil, err
		}
		f, err := newInputFile(file, in.progress)
		in.files, readers = append(in.files, f), append(readers, f.reader)
		if err != nil {
			in.close()
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
	}
	in.Reader = load.Merge(readers...)
	return in, nil
}

// checkStdin refuses files among which standard input comes twice.
func checkStdin(paths []string) error {
	if first := slices.Index(paths, stdinPath); first >= 0 && slices.Contains(paths[first+1:], stdinPath) {
		return usageErrorf("standard input can be read only once: give - for one file at most")
	}
	return nil
}

func openInput(path string) (*os.File, error) {
	if path == stdinPath {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// withoutRepeats leaves out the paths that name a file again, as patterns that overlap do.
func withoutRepeats(stderr io.Writer, paths []string) (distinct []string) {
	var seen []os.FileInfo
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || path == stdinPath {
			distinct = append(distinct, path) // opening it tells of any error
			continue
		}
		if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			notify(stderr, "%s: it is given more than once, and counts once", path)
			continue
		}
		seen, distinct = append(seen, info), append(distinct, path)
	}
	return distinct
}

func newInputFile(file *os.File, p *progress) (f inputFile, err error) {
	const traceFileStart = "\x89"
	watched := p.watch(file)
	r := bufio.NewReader(watched)
	if first, _ := r.Peek(1); string(first) == traceFileStart { // the next read meets an error again
		f.rest = r
	}
	f.file, f.name = file, file.Name()
	if file == os.Stdin {
		f.name = "standard input"
	}
	f.reader, err = load.NewReader(bufferedFile{watched, r})
	watched.finish()
	return f, err
}

// bufferedFile keeps the methods with which a database is read where it lies.
type bufferedFile struct {
	*watchedFile
	buffer *bufio.Reader
}

func (f bufferedFile) Read(b []byte) (int, error) { return f.buffer.Read(b) }

// close has no error to give: the files were only read.
func (in *inputs) close() {
	in.progress.clear()
	for _, f := range in.files {
		if f.file != os.Stdin {
			_ = f.file.Close()
		}
	}
}

func (in *inputs) Next() (*tracing.Batch, error) {
	if in.err != nil {
		return nil, in.err
	}
	batch, err := in.Reader.Next()
	if err != nil {
		in.progress.clear()
		in.err = in.explain(err)
		return nil, in.err
	}
	in.progress.addEvents(len(batch.Events))
	return batch, nil
}

// explain puts the files' names to what ended the reading. A reader that has ended
// repeats its error.
func (in *inputs) explain(end error) error {
	if repeat, ok := errors.AsType[*load.RepeatError](end); ok {
		repeat.Names = [2]string{in.files[repeat.First].name, in.files[repeat.Second].name}
		return repeat
	}
	if end != io.EOF && !errors.Is(end, tracefile.ErrIncomplete) {
		for _, f := range in.files {
			if _, err := f.reader.Next(); err != nil && err != io.EOF && errors.Is(end, err) {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
		return end
	}
	for _, f := range in.files {
		if _, err := f.reader.Next(); err != io.EOF {
			notify(in.stderr, "%s: %v", f.name, err)
		} else if f.hasMore() {
			notify(in.stderr, "%s: what follows the trace's end mark was not read: "+
				"give each trace as a file of its own", f.name)
			in.unread = true
		}
	}
	return io.EOF
}

func (f inputFile) hasMore() bool {
	if f.rest == nil {
		return false
	}
	_, err := f.rest.Peek(1)
	return err == nil
}

func (in *inputs) Stats() tracing.Stats {
	stats := in.Reader.Stats()
	stats.Lost.Unknown = stats.Lost.Unknown || in.unread
	return stats
}

// copyTo hands the whole recording to a sink, and closes the sink.
func (in *inputs) copyTo(s sink) error {
	batch, err := in.Next()
	for ; err == nil; batch, err = in.Next() {
		if err := s.Write(batch); err != nil {
			return err
		}
	}
	if err != io.EOF {
		return err
	}
	return s.Close(in.Stats())
}
