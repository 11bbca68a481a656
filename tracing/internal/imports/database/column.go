package database

import (
	"fmt"
	"math"
	"strconv"

	"github.com/ncruces/go-sqlite3"
)

// Int returns a whole number, or zero for null.
func (t *Table) Int(column string) int64 {
	n, _ := t.NullInt(column)
	return n
}

// NullInt returns a whole number, and false for null.
func (t *Table) NullInt(column string) (int64, bool) {
	i := t.index(column)
	if i == 0 {
		return 0, false
	}
	value := t.rows.ColumnValue(i)
	switch value.Type() {
	case sqlite3.INTEGER:
		return value.Int64(), true
	case sqlite3.FLOAT:
		return t.fromFloat(column, value.Float())
	case sqlite3.TEXT:
		return t.fromText(column)
	case sqlite3.BLOB:
		t.fail(column, "binary data, and not a whole number")
	}
	return 0, false
}

// fromFloat reads what a data frame makes of a column of whole numbers that has nulls.
func (t *Table) fromFloat(column string, f float64) (int64, bool) {
	const largestExact = 1 << 53
	switch {
	case f != math.Trunc(f):
		t.fail(column, "%v, and not a whole number", f)
	case math.Abs(f) > largestExact:
		t.fail(column, "%v, a floating-point number that has lost its last digits", f)
	default:
		return int64(f), true
	}
	return 0, false
}

// fromText reads what a table holds after it has been through a CSV file.
func (t *Table) fromText(column string) (int64, bool) {
	text := t.Text(column)
	if len(text) == 0 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		t.fail(column, "%.40q, and not a whole number", text)
		return 0, false
	}
	return n, true
}

// Float returns any number, or NaN for null.
func (t *Table) Float(column string) float64 {
	i := t.index(column)
	if i == 0 {
		return math.NaN()
	}
	value := t.rows.ColumnValue(i)
	if kind := value.Type(); kind == sqlite3.INTEGER || kind == sqlite3.FLOAT {
		return value.Float()
	}
	text := t.Text(column)
	if len(text) == 0 {
		return math.NaN()
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		t.fail(column, "%.40q, and not a number", text)
	}
	return f
}

// Uint32 returns a number that fits, or zero for null.
func (t *Table) Uint32(column string) uint32 { return uint32(t.upTo(column, math.MaxUint32)) }

// Uint64 returns a number that is not negative, or zero for null.
func (t *Table) Uint64(column string) uint64 { return uint64(t.upTo(column, math.MaxInt64)) }

func (t *Table) upTo(column string, limit int64) int64 {
	n := t.Int(column)
	if n < 0 || n > limit {
		t.fail(column, "%d, which is out of range", n)
	}
	return n
}

// Text returns bytes that are valid until the next use of the database, or none for null.
func (t *Table) Text(column string) (text []byte) {
	i := t.index(column)
	if i == 0 {
		return nil
	}
	db := t.db
	db.guard(func() error {
		text = t.rows.ColumnRawText(i)
		return t.rows.Err()
	})
	db.textLeft -= int64(len(text))
	if db.textLeft < 0 {
		db.Fail(errLoop)
	}
	return text
}

// fail is for a value of the wrong type, which then reads as null.
func (t *Table) fail(column, format string, args ...any) {
	t.db.Fail(fmt.Errorf("in row %d of %s, %s is %s", t.row, t.Name, column, fmt.Sprintf(format, args...)))
}
