package nsight

import (
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

const stringsTable = "StringIds"

// stringTable looks up the names that other tables give as numbers. It reads only those
// that are asked for, as the table also holds all that the program printed.
type stringTable struct {
	index *database.Index
	value database.Column
}

func newStringTable(db *database.DB, t *ingest.Trace) *stringTable {
	index := db.Index(stringsTable, t.Reserve)
	return &stringTable{index: index, value: index.Column("value")}
}

// find returns bytes that are valid until the next use of the database, or none.
func (s *stringTable) find(id int64) []byte {
	if !s.index.Find(id) {
		return nil
	}
	return s.value.Text()
}

// newNames gives what a function makes of each string, and calls that once for each.
func newNames[T any](s *stringTable, convert func([]byte) T) *database.Cache[T] {
	return database.NewCache(func(id int64) T { return convert(s.find(id)) })
}

// unnamed returns the name for an event whose own is not in the file.
func (p *parser) unnamed(what string) ingest.Text {
	p.trace.Notice(tracing.NoticeDetailLost,
		"Some events have no name: the table StringIds or a column of names was cut from the file.")
	return p.trace.Text(what)
}
