// Package database reads the tables of an SQLite file that may be damaged or hostile.
//
// SQLite gets no path, only functions that read, so it cannot write or lock anything.
// Nothing that the file defines is ever run: no view, trigger or generated column. Its
// memory has a fixed limit, and its time is in proportion to the file's size.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"
)

// The limits.
const (
	// MaxString is the most bytes in a value that is read.
	MaxString = 1 << 20
	maxMemory = 32 << 20
	// A limit on time stops a schema whose pages point to each other, as SQLite reads it before
	// any other limit can count. Most take a millisecond, but a file with the tables of hundreds
	// of processes takes seconds. So the limit grows by a second for each MiB of the file.
	minSchemaTime, maxSchemaTime = 5 * time.Second, time.Minute
	// cachePages is small so that pages which are visited again and again count as reads.
	cachePages = 64
)

var (
	errLoop   = errors.New("the database is damaged: it gives far more data than its size can hold")
	errMemory = fmt.Errorf("the database is damaged, or needs more than the limit of %d MiB", maxMemory>>20)
)

// A Budget bounds what a database's reader keeps in memory.
type Budget interface {
	// Reserve counts one entry of so many bytes, and reports whether it fits.
	Reserve(bytes int) bool
	// Err is set once the budget is spent, which ends all reading.
	Err() error
}

// DB is an open database. Its first error stays, and ends all reading.
type DB struct {
	conn   *sqlite3.Conn
	files  *files
	budget Budget
	// kinds has "table", "view" or "virtual table" for each name, in lower case.
	kinds map[string]string
	// rowsLeft and textLeft are how many more rows and bytes of text a sound file can give.
	rowsLeft, textLeft int64
	schemaTime         time.Duration
	err                error
}

// Open opens a database. Log is its write-ahead log, which is empty if it has none.
func Open(main, log *io.SectionReader, budget Budget) (*DB, error) {
	size := main.Size() + log.Size()
	db := &DB{
		files: newFiles(main, log), budget: budget, kinds: map[string]string{}, rowsLeft: size,
		textLeft: 8*size + 16*MaxString,
	}
	db.schemaTime = min(minSchemaTime+time.Duration(size>>20)*time.Second, maxSchemaTime)
	if log.Size() == 0 {
		db.err = checkSize(main)
	}
	db.guard(db.connect)
	db.guard(db.readSchema)
	if err := db.err; err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *DB) connect() (err error) {
	vfs.Register(db.files.name, db.files)
	ctx := sqlite3.WithMaxMemory(context.Background(), maxMemory)
	db.conn, err = sqlite3.OpenContext(ctx, "file:database?mode=ro&vfs="+db.files.name)
	if err != nil {
		return err
	}
	db.conn.Limit(sqlite3.LIMIT_LENGTH, MaxString)
	_, err = db.conn.Config(sqlite3.DBCONFIG_ENABLE_VIEW, false)
	return err
}

func (db *DB) readSchema() error {
	ctx, cancel := context.WithTimeout(context.Background(), db.schemaTime)
	defer cancel()
	defer db.conn.SetInterrupt(db.conn.SetInterrupt(ctx))

	// With exclusive locking, SQLite keeps the index of the log in memory and not in a file.
	const settings = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cell_size_check = ON; PRAGMA cache_size = %d"
	if err := db.conn.Exec(fmt.Sprintf(settings, cachePages)); err != nil {
		return err
	}
	const query = "SELECT name, iif(type = 'table' AND rootpage = 0, 'virtual table', type) FROM sqlite_schema " +
		"WHERE type IN ('table', 'view')"
	return db.each(query, func(row *sqlite3.Stmt) {
		db.kinds[strings.ToLower(row.ColumnText(0))] = row.ColumnText(1)
	})
}

// each runs a query about the schema.
func (db *DB) each(query string, visit func(*sqlite3.Stmt)) error {
	rows, _, err := db.conn.Prepare(query)
	if err != nil {
		return err
	}
	for rows.Step() {
		visit(rows)
	}
	return errors.Join(rows.Err(), rows.Close())
}

// Has reports whether there is a table or a view of this name.
func (db *DB) Has(name string) bool {
	_, ok := db.kinds[strings.ToLower(name)]
	return ok
}

// HasPrefix reports whether the name of a table or a view begins so.
func (db *DB) HasPrefix(prefix string) bool {
	prefix = strings.ToLower(prefix)
	for name := range db.kinds {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// Tables returns the names of all but the views, in lower case and in order.
func (db *DB) Tables() (names []string) {
	for name, kind := range db.kinds {
		if kind != "view" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Err returns the first error.
func (db *DB) Err() error { return cmp.Or(db.err, db.budget.Err()) }

// Fail ends the reading with an error, unless that is nil or there is one already.
func (db *DB) Fail(err error) {
	if db.err == nil {
		db.err = err
	}
}

// guard calls into SQLite, unless there has been an error. The library panics when it
// runs out of memory, and where SQLite in C would have crashed.
func (db *DB) guard(call func() error) {
	if db.err != nil {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			db.Fail(fmt.Errorf("%w: %v", errMemory, cause))
		}
	}()
	if err := call(); err != nil {
		db.Fail(db.explain(err))
	}
}

func (db *DB) explain(err error) error {
	switch {
	case db.files.err != nil:
		return db.files.err
	case errors.Is(err, sqlite3.TOOBIG):
		return fmt.Errorf("the database has a value that is longer than the limit of %d bytes", MaxString)
	case errors.Is(err, sqlite3.NOMEM):
		return errMemory
	case errors.Is(err, sqlite3.INTERRUPT):
		return fmt.Errorf("the database is damaged: its schema takes more than %v to read", db.schemaTime)
	}
	return fmt.Errorf("the database is damaged (%.200v): copy or export it again", err)
}

// CloseTables lets go of the memory of every Table and Index so far, which are then of no use.
func (db *DB) CloseTables() {
	db.guard(func() error {
		for _, statement := range slices.Collect(db.conn.Stmts()) {
			_ = statement.Close() // It repeats the error of its last step.
		}
		return nil
	})
}

// Close lets go of SQLite's memory. The files are the caller's.
func (db *DB) Close() {
	defer vfs.Unregister(db.files.name)
	if db.conn == nil {
		return
	}
	// After a panic SQLite may be in any state, so its statements are closed under a guard.
	db.err = nil
	db.CloseTables()
	_ = db.conn.Close() // Nothing was written.
	db.conn, db.err = nil, errors.New("the database is closed")
}
