package database

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

const (
	// allRows is the clause for a pass over all rows.
	allRows = "NOT INDEXED LIMIT -1 OFFSET ?"
	// deepestTree is how many pages are read to find one row.
	deepestTree = 12
)

// Table is one pass over a table's rows. Its methods Int, Text and the like give the current row's
// values by their columns' names. A column that does not exist is null in every row.
type Table struct {
	// Name is as the caller spelt it.
	Name string

	db *DB
	// computed has every column, by its name in lower case, and whether its value is
	// computed as it is read. It is empty if there is no such table.
	computed map[string]bool
	// keys are the columns of the primary key, in lower case.
	keys []string

	// rows is the query. It selects the rowid, and then only the columns that have been asked
	// for. Their places in its rows are in indexes.
	rows     *sqlite3.Stmt
	selected string
	asked    []string
	indexes  []int
	// clause ends the query. Its parameter, with the value at, leads to the current row.
	clause string
	at     int64
	// numbered is false if the table has no rowids.
	numbered bool
	// row is the current rowid, or else counts from 1.
	row  int64
	done bool
}

// Table begins a pass. A table that does not exist has no columns and no rows.
func (db *DB) Table(name string) *Table {
	t := &Table{Name: name, db: db, computed: map[string]bool{}, clause: allRows}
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

// Has reports whether the table has a column.
func (t *Table) Has(column string) bool {
	_, exists := t.computed[strings.ToLower(column)]
	return exists
}

// Missing returns the first of some columns that the table lacks, or "".
func (t *Table) Missing(columns ...string) string {
	for _, column := range columns {
		if !t.Has(column) {
			return column
		}
	}
	return ""
}

// Require fails the database, with some advice, if the table lacks one of the columns.
func (t *Table) Require(advice string, columns ...string) {
	if column := t.Missing(columns...); column != "" {
		t.db.Fail(fmt.Errorf("its table %s lacks the column %s: %s", t.Name, column, advice))
	}
}

// First reports whether Next is at the first row.
func (t *Table) First() bool { return t.at == 0 }

// Next moves to the next row. It returns false after the last, and after any error.
func (t *Table) Next() bool {
	t.db.Fail(t.db.budget.Err())
	if t.done || len(t.computed) == 0 {
		return false
	}
	t.db.guard(t.step)
	t.done = t.done || t.db.err != nil
	return !t.done
}

func (t *Table) step() (err error) {
	if t.rows == nil {
		t.done = !t.seek()
	} else {
		t.at++
		t.done = !t.rows.Step()
		err = t.rows.Err()
	}
	if t.done {
		return err
	}
	t.db.rowsLeft--
	if t.db.rowsLeft < 0 {
		t.db.Fail(errLoop)
	}
	last := t.row
	t.row++
	if t.numbered {
		t.row = t.rows.ColumnInt64(0)
	}
	// SQLite follows a damaged page to wherever it points, and so can give a row twice.
	if !t.First() && t.row <= last {
		return fmt.Errorf("the rows of %s are out of order", t.Name)
	}
	return nil
}

// seek runs the query from its start, and reports whether it gives a row.
func (t *Table) seek() (found bool) {
	t.db.guard(func() (err error) {
		if t.rows == nil {
			rest := t.selected + " FROM " + quote(t.Name) + " " + t.clause
			t.rows, _, err = t.db.conn.Prepare("SELECT _rowid_" + rest)
			t.numbered = err == nil
			if err != nil { // as for a table WITHOUT ROWID
				t.rows, _, err = t.db.conn.Prepare("SELECT NULL" + rest)
			}
		}
		if err == nil {
			err = errors.Join(t.rows.Reset(), t.rows.BindInt64(1, t.at))
		}
		if err != nil {
			return err
		}
		found = t.rows.Step()
		return t.rows.Err()
	})
	return found
}

// index returns a column's place in the query's rows. It is zero for one that does not exist, and
// after any error.
func (t *Table) index(column string) int {
	i := slices.Index(t.asked, column)
	if i < 0 {
		i = len(t.asked)
		t.asked, t.indexes = append(t.asked, column), append(t.indexes, t.add(column))
	}
	if t.db.err != nil {
		return 0
	}
	return t.indexes[i]
}

// add selects one more column, and comes back to the current row.
func (t *Table) add(column string) (index int) {
	if !t.Has(column) {
		return 0
	}
	if t.computed[strings.ToLower(column)] {
		const format = "%s.%s is a generated column, and gpuprof runs no code that a file holds: store its values"
		t.db.Fail(fmt.Errorf(format, t.Name, column))
	}
	t.db.guard(func() error {
		index = t.rows.ColumnCount()
		return t.rows.Close()
	})
	t.rows, t.selected = nil, t.selected+", "+quote(column)
	t.db.files.readsLeft += deepestTree
	if t.clause == allRows {
		t.db.files.readsLeft += t.at // The earlier rows are passed over again.
	}
	t.seek()
	return index
}
