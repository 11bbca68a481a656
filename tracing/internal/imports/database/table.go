package database

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// Table is one pass over a table's rows. Ask for all its columns before the first Next.
type Table struct {
	// Name is as the caller spelt it.
	Name string

	db *DB
	// computed has every column, by its name in lower case, and whether its value is
	// computed as it is read. It is empty if there is no such table.
	computed map[string]bool
	// keys are the columns of the primary key, in lower case.
	keys []string
	// selected are the quoted names of the columns that were asked for.
	selected []string

	rows *sqlite3.Stmt
	done bool
	// numbered says that a row's last value is its rowid.
	numbered bool
	// row is the current rowid, or else counts from 1.
	row     int64
	started bool
}

// Table begins a pass. A table that does not exist has no columns and no rows.
func (db *DB) Table(name string) *Table {
	t := &Table{Name: name, db: db, computed: map[string]bool{}}
	switch kind := db.kinds[strings.ToLower(name)]; kind {
	case "":
	case "table":
		db.guard(t.readColumns)
	default:
		db.Fail(fmt.Errorf("%s is a %s, and gpuprof runs no code that a file holds: make it a table", name, kind))
	}
	return t
}

func (t *Table) readColumns() error {
	const nameAt, keyAt, hiddenAt, virtualColumn = 1, 5, 6, 2
	return t.db.each("PRAGMA table_xinfo("+quote(t.Name)+")", func(row *sqlite3.Stmt) {
		name := strings.ToLower(row.ColumnText(nameAt))
		t.computed[name] = row.ColumnInt(hiddenAt) == virtualColumn
		if row.ColumnBool(keyAt) {
			t.keys = append(t.keys, name)
		}
	})
}

func quote(name string) string { return sqlite3.QuoteIdentifier(name) }

// Column returns a column. One that does not exist is null in every row.
func (t *Table) Column(name string) Column {
	computed, exists := t.computed[strings.ToLower(name)]
	if !exists {
		return Column{Name: name, table: t, index: absent}
	}
	if computed {
		const format = "%s.%s is a generated column, and gpuprof runs no code that a file holds: store its values"
		t.db.Fail(fmt.Errorf(format, t.Name, name))
	}
	t.selected = append(t.selected, quote(name))
	return Column{Name: name, table: t, index: len(t.selected) - 1}
}

// Next moves to the next row. It returns false after the last, and after any error.
func (t *Table) Next() bool {
	if t.done || len(t.computed) == 0 {
		return false
	}
	t.db.guard(t.step)
	t.done = t.done || t.db.err != nil
	return !t.done
}

func (t *Table) step() error {
	if t.rows == nil {
		if err := t.prepare(); err != nil {
			return err
		}
	}
	if !t.rows.Step() {
		t.done = true
		return t.rows.Err()
	}
	t.db.rowsLeft--
	if t.db.rowsLeft < 0 {
		t.db.Fail(errLoop)
	}
	last := t.row
	t.row++
	if t.numbered {
		t.row = t.rows.ColumnInt64(len(t.selected))
	}
	// SQLite follows a damaged page to wherever it points, and so can give a row twice.
	if t.started && t.row <= last {
		return fmt.Errorf("the rows of %s are out of order", t.Name)
	}
	t.started = true
	return nil
}

func (t *Table) prepare() (err error) {
	t.rows, _, err = t.db.conn.Prepare(t.query("_rowid_") + " NOT INDEXED")
	t.numbered = err == nil
	if err != nil { // as for a table WITHOUT ROWID
		t.rows, _, err = t.db.conn.Prepare(t.query("NULL") + " NOT INDEXED")
	}
	return err
}

// query selects the columns that were asked for, and one more value.
func (t *Table) query(last string) string {
	return "SELECT " + strings.Join(append(slices.Clip(t.selected), last), ", ") + " FROM " + quote(t.Name)
}

// isKey reports whether a column is the whole of the table's primary key.
func (t *Table) isKey(c Column) bool {
	return len(t.keys) == 1 && t.keys[0] == strings.ToLower(c.Name)
}

// find moves to the row that has a value in a key, and reports whether there is one. A Table is
// for either Next or find.
func (t *Table) find(key string, value int64) (found bool) {
	const deepestTree = 12
	t.db.files.readsLeft += deepestTree
	t.row = value
	t.db.guard(func() (err error) {
		if t.rows == nil {
			t.rows, _, err = t.db.conn.Prepare(t.query("NULL") + " WHERE " + key + " = ?")
			if err != nil {
				return err
			}
		}
		if err := errors.Join(t.rows.Reset(), t.rows.BindInt64(1, value)); err != nil {
			return err
		}
		found = t.rows.Step()
		return t.rows.Err()
	})
	return found
}
