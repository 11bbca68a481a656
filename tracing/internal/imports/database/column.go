package database

import (
	"fmt"
	"math"
	"strconv"

	"github.com/ncruces/go-sqlite3"
)

const absent = -1

// Column gives one value of its table's current row. A value of the wrong type fails
// the database, and reads as null.
type Column struct {
	Name  string
	table *Table
	index int
}

// Exists reports whether the table has the column.
func (c Column) Exists() bool { return c.index != absent }

// Int returns a whole number, or zero for null.
func (c Column) Int() int64 {
	n, _ := c.NullInt()
	return n
}

// NullInt returns a whole number, and false for null.
func (c Column) NullInt() (int64, bool) {
	if c.index == absent || c.table.db.err != nil {
		return 0, false
	}
	value := c.table.rows.ColumnValue(c.index)
	switch value.Type() {
	case sqlite3.INTEGER:
		return value.Int64(), true
	case sqlite3.FLOAT:
		return c.fromFloat(value.Float())
	case sqlite3.TEXT:
		return c.fromText(c.Text())
	case sqlite3.BLOB:
		c.fail("binary data, and not a whole number")
	}
	return 0, false
}

// fromFloat reads what a data frame makes of a column of whole numbers that has nulls.
func (c Column) fromFloat(f float64) (int64, bool) {
	const largestExact = 1 << 53
	switch {
	case f != math.Trunc(f):
		c.fail(fmt.Sprintf("%v, and not a whole number", f))
	case math.Abs(f) > largestExact:
		c.fail(fmt.Sprintf("%v, a floating-point number that has lost its last digits", f))
	default:
		return int64(f), true
	}
	return 0, false
}

// fromText reads what a table holds after it has been through a CSV file.
func (c Column) fromText(text []byte) (int64, bool) {
	if len(text) == 0 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		c.fail(fmt.Sprintf("%.40q, and not a whole number", text))
		return 0, false
	}
	return n, true
}

// Float returns any number, or NaN for null.
func (c Column) Float() float64 {
	if c.index == absent || c.table.db.err != nil {
		return math.NaN()
	}
	value := c.table.rows.ColumnValue(c.index)
	if kind := value.Type(); kind == sqlite3.INTEGER || kind == sqlite3.FLOAT {
		return value.Float()
	}
	text := c.Text()
	if len(text) == 0 {
		return math.NaN()
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		c.fail(fmt.Sprintf("%.40q, and not a number", text))
	}
	return f
}

// Uint32 returns a number that fits, or zero for null.
func (c Column) Uint32() uint32 { return uint32(c.upTo(math.MaxUint32)) }

// Uint64 returns a number that is not negative, or zero for null.
func (c Column) Uint64() uint64 { return uint64(c.upTo(math.MaxInt64)) }

func (c Column) upTo(limit int64) int64 {
	n := c.Int()
	if n < 0 || n > limit {
		c.fail(fmt.Sprintf("%d, which is out of range", n))
	}
	return n
}

// Text returns bytes that are valid until the next use of the database, or none for null.
func (c Column) Text() (text []byte) {
	if c.index == absent {
		return nil
	}
	db := c.table.db
	db.guard(func() error {
		text = c.table.rows.ColumnRawText(c.index)
		return c.table.rows.Err()
	})
	db.textLeft -= int64(len(text))
	if db.textLeft < 0 {
		db.Fail(errLoop)
	}
	return text
}

func (c Column) fail(value string) {
	c.table.db.Fail(fmt.Errorf("in row %d of %s, %s is %s", c.table.row, c.table.Name, c.Name, value))
}
