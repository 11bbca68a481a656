package main

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/internal/report"
)

// result is a report or a diff.
type result interface {
	WriteTable(w io.Writer, width int) error
	WriteJSON(io.Writer) error
	WriteCSV(io.Writer) error
}

// terminalWidth has a width of zero where that is unknown.
func terminalWidth(w io.Writer) (width int, isTerminal bool) {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _, _ = term.GetSize(int(file.Fd()))
	return width, true
}

func writeResult(stdout io.Writer, format string, r result) error {
	width, terminal := terminalWidth(stdout)
	switch {
	case format == "json":
		return r.WriteJSON(stdout)
	case format == "csv" && terminal:
		return writeEscaped(stdout, r.WriteCSV)
	case format == "csv":
		return r.WriteCSV(stdout)
	}
	return r.WriteTable(stdout, width)
}

// writeEscaped keeps from a terminal the control characters that a format lets through.
func writeEscaped(terminal io.Writer, write func(io.Writer) error) error {
	var text strings.Builder
	if err := write(&text); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := io.WriteString(terminal, names.Escape(strings.TrimSuffix(line, "\n"))+"\n"); err != nil {
			return err
		}
	}
	return nil
}

// tellBesideCSV says what CSV has no place for.
func tellBesideCSV(stderr io.Writer, trace string, complete bool, lost report.Lost, notices []string) {
	if !complete {
		notify(stderr, "%s is %s", trace, lost)
	}
	for _, notice := range notices {
		notify(stderr, "%s", names.Escape(notice))
	}
}
