// Package linetable checks a DWARF line table before debug/dwarf reads it. That allocates what a table's
// counts ask for, and running out of memory cannot be recovered from.
package linetable

import (
	"bytes"
	"encoding/binary"
	"errors"
)

const (
	// MaxPath is the length of the longest path that a table may have.
	MaxPath  = 1024
	maxFiles = 1 << 15 // and folders, of one unit
)

// ErrTooLarge says that tables are past a limit.
var ErrTooLarge = errors.New("its line tables are too large")

var le = binary.LittleEndian

// SplitUnit returns a section's first unit, with its length. It refuses 64-bit DWARF.
func SplitUnit(section []byte) (unit, rest []byte, err error) {
	if len(section) < 4 || uint64(le.Uint32(section)) > uint64(len(section)-4) {
		return nil, nil, errors.New("a unit of its DWARF is cut short")
	}
	end := 4 + le.Uint32(section)
	return section[:end], section[end:], nil
}

// cursor reads a line table's header. After a failure it is empty.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) skip(n int) {
	if n < 0 || n > len(c.rest) {
		n, c.failed = len(c.rest), true
	}
	c.rest = c.rest[n:]
}

func (c *cursor) byte() (b int) {
	if len(c.rest) > 0 {
		b = int(c.rest[0])
	}
	c.skip(1)
	return b
}

func (c *cursor) number() uint64 {
	value, size := binary.Uvarint(c.rest)
	if size <= 0 {
		value, size = 0, -1
	}
	c.skip(size)
	return value
}

// text skips a string, and reports false if that was empty.
func (c *cursor) text() bool {
	length := bytes.IndexByte(c.rest[:min(len(c.rest), MaxPath+1)], 0)
	c.skip(length)
	c.skip(1)
	return length > 0
}

// list skips DWARF 5's folders or files, and returns how many there are.
func (c *cursor) list() uint64 {
	const formString, formUdata = 0x08, 0x0f
	sizes := map[uint64]int{0x05: 2, 0x06: 4, 0x07: 8, 0x0b: 1, 0x0e: 4, 0x1e: 16, 0x1f: 4} // by form
	forms := make([]uint64, c.byte())
	for i := range forms {
		c.number()
		forms[i] = c.number()
	}
	count := min(c.number(), maxFiles+1)
	for i := uint64(0); i < count && !c.failed; i++ {
		for _, form := range forms {
			switch size, fixed := sizes[form]; {
			case fixed:
				c.skip(size)
			case form == formString:
				c.text()
			case form == formUdata:
				c.number()
			default:
				c.skip(-1)
			}
		}
	}
	return count
}

// Check bounds the number of paths in a table, and their length.
func Check(table []byte) error {
	c := cursor{rest: table[4:]}
	version := c.byte()
	c.skip(1 + 4 + 4) // the rest of the version, the header's length, and how rows advance
	if version >= 4 {
		c.skip(1)
	}
	if version >= 5 {
		c.skip(2)
	}
	c.skip(c.byte() - 1) // the opcodes' lengths
	var paths uint64
	if version >= 5 {
		paths = c.list() + c.list()
	} else {
		for c.text() {
			paths++
		}
		for ; c.text(); paths++ {
			c.number()
			c.number()
			c.number()
		}
	}
	if c.failed {
		return errors.New("the header of a line table is malformed")
	}
	// The program can define more files. This counts all that looks like one.
	const defineFile, leastDefinition = 3, 6
	for i, b := range table {
		if b == 0 {
			length, size := binary.Uvarint(table[i+1:])
			if size < 0 || size > 0 && length >= leastDefinition &&
				bytes.HasPrefix(table[i+1+size:], []byte{defineFile}) {
				paths++
			}
		}
	}
	if paths > maxFiles {
		return ErrTooLarge
	}
	return nil
}
