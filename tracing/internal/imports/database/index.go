package database

// maxCached bounds the values that a Cache remembers.
const maxCached = 1 << 17

// Index finds the rows of a table by the numbers with which other tables refer to them.
// Ask for all its columns before the first Find.
type Index struct {
	table *Table
	key   Column
	// rows has the row of each number where a script has rewritten the table without its key.
	rows map[int64]int64
}

// Index returns an index of a table's column id. If that is not the table's key, the index is
// kept in memory, and reserve must allow each of its entries.
func (db *DB) Index(name string, reserve func(bytes int) bool) *Index {
	x := &Index{table: db.Table(name)}
	x.key = x.table.Column("id")
	if x.table.isKey(x.key) {
		return x
	}
	x.rows = map[int64]int64{}
	all := db.Table(name)
	id := all.Column("id")
	for id.Exists() && all.Next() && reserve(0) {
		x.rows[id.Int()] = all.row
	}
	return x
}

// Column returns a column of the row that Find has found.
func (x *Index) Column(name string) Column { return x.table.Column(name) }

// Find moves to the row that has an id, and reports whether there is one.
func (x *Index) Find(id int64) bool {
	if x.rows == nil {
		return x.table.find(quote(x.key.Name), id)
	}
	row, ok := x.rows[id]
	return ok && x.table.find("_rowid_", row)
}

// Cache remembers what a function makes of each id.
type Cache[T any] struct {
	read   func(id int64) T
	values map[int64]T
}

// NewCache returns a Cache that is empty.
func NewCache[T any](read func(id int64) T) *Cache[T] {
	return &Cache[T]{read: read, values: map[int64]T{}}
}

// Of returns the value for the id that a column holds, or the zero value for null.
func (c *Cache[T]) Of(column Column) (value T) {
	id, ok := column.NullInt()
	if !ok {
		return value
	}
	value, ok = c.values[id]
	if ok {
		return value
	}
	if len(c.values) == maxCached {
		clear(c.values)
	}
	value = c.read(id)
	c.values[id] = value
	return value
}
