package nsight

import (
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

const (
	stringsTable = "StringIds"
	// maxCached bounds the strings that are remembered by their ids.
	maxCached = 1 << 17
)

// stringTable looks up the names that other tables give as numbers. It reads only those
// that are asked for, as the table also holds all that the program printed.
type stringTable struct {
	trace     *ingest.Trace
	table     *database.Table
	id, value database.Column
	// rows has the row of each id where a script has rewritten the table without its key.
	rows map[int64]int64
}

func newStringTable(db *database.DB, t *ingest.Trace) *stringTable {
	s := &stringTable{trace: t, table: db.Table(stringsTable)}
	s.id, s.value = s.table.Column("id"), s.table.Column("value")
	if s.table.IsKey(s.id) {
		return s
	}
	s.rows = map[int64]int64{}
	all := db.Table(stringsTable)
	id := all.Column("id")
	for id.Exists() && all.Next() && t.Reserve(0) {
		s.rows[id.Int()] = all.Row()
	}
	return s
}

// find returns bytes that are valid until the next use of the database, or none.
func (s *stringTable) find(id int64) []byte {
	found := false
	if s.rows == nil {
		found = s.table.Find(s.id, id)
	} else if row, ok := s.rows[id]; ok {
		found = s.table.FindRow(row)
	}
	if !found {
		return nil
	}
	return s.value.Text()
}

// names gives what a function makes of each string, and calls that once for each.
type names[T any] struct {
	strings *stringTable
	convert func([]byte) T
	cache   map[int64]T
}

func newNames[T any](s *stringTable, convert func([]byte) T) *names[T] {
	return &names[T]{strings: s, convert: convert, cache: map[int64]T{}}
}

// of returns the name whose id a column holds, or the zero value for null.
func (n *names[T]) of(column database.Column) (name T) {
	id, ok := column.NullInt()
	if !ok {
		return name
	}
	name, ok = n.cache[id]
	if ok {
		return name
	}
	if len(n.cache) == maxCached {
		clear(n.cache)
	}
	name = n.convert(n.strings.find(id))
	n.cache[id] = name
	return name
}

// unnamed returns the name for an event whose own is not in the file.
func (p *parser) unnamed(what string) ingest.Text {
	p.trace.Notice(tracing.NoticeDetailLost,
		"Some events have no name: the table StringIds or a column of names was cut from the file.")
	return p.trace.Text(what)
}
