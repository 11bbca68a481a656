package hoststack

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture/hoststack/wire"
	"github.com/gpuprof/gpuprof/tracing"
)

var errShort = errors.New("the record is too short")

// code is a Python code object.
type code struct {
	name, file string
	firstLine  int
	minor      uint8
	lines      []byte
}

func readCode(p []byte) (uint32, any, error) {
	r, rest, err := split[wire.CodeRecord](p)
	if err != nil || uint64(r.NameSize)+uint64(r.FileSize) > uint64(len(rest)) {
		return 0, nil, errShort
	}
	name, rest := rest[:r.NameSize], rest[r.NameSize:]
	file, lines := rest[:r.FileSize], rest[r.FileSize:]
	return r.Number, &code{
		name: cmp.Or(decodeText(name, r.NameWidth), "(unnamed)"), file: decodeText(file, r.FileWidth),
		firstLine: int(r.FirstLine), minor: r.Minor, lines: slices.Clone(lines),
	}, nil
}

// decodeText takes the characters of a Python string, each of which has the same number of bytes.
func decodeText(raw []byte, width uint8) string {
	// Python keeps a byte of a file's name that is not UTF-8 as this plus the byte.
	const escapedByte = 0xdc00
	var text strings.Builder
	for chunk := range slices.Chunk(raw, max(int(width), 1)) {
		var padded [4]byte
		copy(padded[:], chunk)
		if r := rune(le.Uint32(padded[:])); r&^0x7f == escapedByte+0x80 {
			text.WriteByte(byte(r))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// frame takes the index of an instruction. The line is zero if Python itself has none for it.
func (c *code) frame(instruction int32) tracing.Frame {
	f := tracing.Frame{Function: c.name, File: c.file}
	switch {
	case instruction < 0:
		f.Line = c.firstLine
	case c.minor == 10:
		f.Line = c.lineFromPairs(int(instruction))
	default:
		f.Line = c.lineFromLocations(int(instruction))
	}
	f.Line = max(f.Line, 0)
	return f
}

// lineFromPairs reads the table of Python 3.10. Each pair of bytes has the size of some instructions, and
// how far their line is from the last.
func (c *code) lineFromPairs(instruction int) int {
	const noLine, instructionSize = -128, 2
	line, end := c.firstLine, 0
	for table := c.lines; len(table) >= 2; table = table[2:] {
		end += int(table[0])
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if instruction*instructionSize >= end {
			continue
		}
		if change == noLine {
			return 0
		}
		return line
	}
	return 0
}

// The forms of an entry in the table of Python 3.11 and later. The lower ones stay on the last line.
const (
	formSameLine = 10 // and the next two go one and two lines on
	formNoColumn = 13
	formLong     = 14
	formNoLine   = 15
)

// lineFromLocations reads that table. An entry begins with the only one of its bytes whose highest bit
// is set, which has its form and how many instructions it covers.
func (c *code) lineFromLocations(instruction int) int {
	line, end := c.firstLine, 0
	for i, first := range c.lines {
		if first&0x80 == 0 {
			continue
		}
		form := int(first >> 3 & 0xf)
		switch form {
		case formSameLine + 1, formSameLine + 2:
			line += form - formSameLine
		case formNoColumn, formLong:
			line += signedNumber(c.lines[i+1:])
		}
		end += int(first&7) + 1
		if instruction >= end {
			continue
		}
		if form == formNoLine {
			return 0
		}
		return line
	}
	return 0
}

// signedNumber reads groups of six bits, the lowest first. The lowest bit of all is the sign.
func signedNumber(table []byte) int {
	const more, longest = 0x40, 6
	value := 0
	for i, b := range table[:min(len(table), longest)] {
		value |= int(b&(more-1)) << (6 * i)
		if b&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
