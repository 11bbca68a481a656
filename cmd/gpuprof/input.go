package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// sink takes one recording.
type sink interface {
	Write(*tracing.Batch) error
	Close(tracing.Stats) error
}

// input is an open trace file.
type input struct {
	*tracefile.Reader
	file *os.File
}

func openInput(path string) (*input, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	in := &input{file: file}
	if in.Reader, err = tracefile.NewReader(file); err != nil {
		in.close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return in, nil
}

// close has no error to give: the file was only read.
func (in *input) close() { _ = in.file.Close() }

// copyTo hands the whole trace to a sink, and closes the sink. A cut or damage
// is no error: it is told on stderr, and the sink's Stats say incomplete.
func (in *input) copyTo(s sink, stderr io.Writer) error {
	batch, err := in.Next()
	for ; err == nil; batch, err = in.Next() {
		if err := s.Write(batch); err != nil {
			return err
		}
	}
	stats := in.Stats()
	switch {
	case errors.Is(err, tracefile.ErrIncomplete):
		notify(stderr, "%s: %v", in.file.Name(), err)
	case err != io.EOF:
		return fmt.Errorf("%s: %w", in.file.Name(), err)
	case in.hasMore():
		notify(stderr, "%s: what follows the trace's end mark was not read: give each trace as a file of its own", in.file.Name())
		stats.Lost.Unknown = true
	}
	return s.Close(stats)
}

func (in *input) hasMore() bool {
	n, _ := in.file.Read(make([]byte, 1))
	return n > 0
}
