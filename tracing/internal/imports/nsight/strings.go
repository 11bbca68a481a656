package nsight

import (
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

const stringsTable = "StringIds"

// newNames gives what a function makes of each name that other tables give as a number. It reads only
// those that are asked for, as the table of strings also holds all that the program printed.
func newNames[T any](strings *database.Index, convert func([]byte) T) database.Lookup[T] {
	return database.Cached(strings, func() T { return convert(strings.Text("value")) })
}

// unnamed returns the name for an event whose own is not in the file.
func (p *parser) unnamed(what string) ingest.Text {
	p.trace.Notice(tracing.NoticeDetailLost,
		"Some events have no name: the table StringIds or a column of names was cut from the file.")
	return p.trace.Text(what)
}
