// Package sheet reads a CSV file by its columns' names, as a program wrote it or as a
// spreadsheet saved it again.
package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxRow is the limit on a row's bytes. It leaves room for a name of 1 MiB.
const maxRow = 1<<20 + 64<<10

// maxTitleLines is how many lines can come before the header.
const maxTitleLines = 32

// Header has the index of each column, by its name in lower case with underscores.
type Header map[string]int

// repeated is the index of a name that several columns have.
const repeated = -1

func headerOf(cells []string) Header {
	h := Header{}
	for i, cell := range cells {
		name := strings.Join(strings.Fields(strings.ToLower(strings.Trim(cell, "\ufeff\"# "))), "_")
		if _, ok := h[name]; ok {
			i = repeated
		}
		h[name] = i
	}
	return h
}

// Has reports whether all the columns are there.
func (h Header) Has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { _, ok := h[name]; return !ok })
}

// Sheet is at a row. After the first error its cells are empty.
type Sheet struct {
	Header
	// Quoted says that the header is in quotes, which spreadsheets drop.
	Quoted bool

	in     *source
	csv    *csv.Reader
	titles []string // the header as it is spelt
	row    []string
	skip   int // lines before those that csv counts
	err    error
}

// Open looks in head, which is the start of r, for a header that wanted accepts. It
// returns nil if there is none.
func Open(r io.Reader, head []byte, wanted func(Header) bool) *Sheet {
	in, lineEnd := &source{r: r}, []byte("\n")
	in.onlyCR = !bytes.Contains(head, lineEnd)
	if in.onlyCR {
		lineEnd = []byte("\r")
	}
	offset, lines := 0, bytes.SplitAfterN(head, lineEnd, maxTitleLines+2)
	for i, line := range lines[:min(len(lines), maxTitleLines+1)] {
		offset += len(line)
		for _, comma := range ",;\t|" {
			cells, err := newCSV(bytes.NewReader(line), comma).Read()
			if h := headerOf(cells); err == nil && wanted(h) {
				s := &Sheet{
					Header: h, Quoted: line[0] == '"', in: in, csv: newCSV(in, comma), titles: cells, skip: i + 1,
				}
				_, s.err = io.CopyN(io.Discard, r, int64(offset))
				return s
			}
		}
	}
	return nil
}

func newCSV(r io.Reader, comma rune) *csv.Reader {
	c := csv.NewReader(r)
	// rocprofv3 does not escape the quotes in a name.
	c.Comma, c.LazyQuotes, c.FieldsPerRecord, c.ReuseRecord, c.TrimLeadingSpace = comma, true, -1, true, comma != '\t'
	return c
}

// Err returns the first error. It wraps io.ErrUnexpectedEOF where the file was cut.
func (s *Sheet) Err() error { return s.err }

// Fail stops the Sheet with err and the current line, unless it has stopped.
func (s *Sheet) Fail(err error) {
	if s.err == nil {
		line, _ := s.csv.FieldPos(0)
		s.err = fmt.Errorf("line %d: %w", s.skip+line, err)
	}
}

// Unfinished reports whether the file ends within this row's last line.
func (s *Sheet) Unfinished() bool {
	return s.in.ended && s.in.last != '\n' && s.in.rowStart == s.in.read
}

// Next goes to the next row that is neither empty nor the header again.
func (s *Sheet) Next() bool {
	for s.err == nil {
		row, err := s.csv.Read()
		if err != nil {
			if err != io.EOF {
				s.err = err
			}
			break
		}
		s.row, s.in.rowStart = row, s.csv.InputOffset()
		cells := len(trimEmpty(row))
		switch wanted := len(trimEmpty(s.titles)); {
		case cells == 0, slices.Equal(row, s.titles):
		case cells < wanted && s.Unfinished() && !slices.ContainsFunc(row, hasOddQuote):
			s.Fail(io.ErrUnexpectedEOF)
		case len(row) < wanted || cells > len(s.titles):
			s.Fail(fmt.Errorf("it has %d cells and the header has %d: it was added by hand, "+
				"or a name has quotes that were not escaped", cells, wanted))
		default:
			return true
		}
	}
	return false
}

// hasOddQuote reports whether a cell has run on into the next, past a quote that was not escaped.
func hasOddQuote(cell string) bool { return strings.Contains(cell, `",`) }

func trimEmpty(cells []string) []string {
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// Text returns a cell as it is. It is empty if there is no such column.
func (s *Sheet) Text(column string) string {
	i, ok := s.Header[column]
	if i == repeated {
		s.Fail(fmt.Errorf("several columns are named %s", column))
	}
	if !ok || s.err != nil {
		return ""
	}
	return s.row[i]
}

// refuse fails with a cell's value and what is wrong with it.
func (s *Sheet) refuse(column, fault string) {
	if text := s.Text(column); s.err == nil {
		s.Fail(fmt.Errorf("%s is %.40q, %s", strings.TrimSpace(s.titles[s.Header[column]]), text, fault))
	}
}

// source bounds what encoding/csv holds of one row.
type source struct {
	r              io.Reader
	read, rowStart int64
	last           byte
	ended          bool
	onlyCR         bool // ends a line, as in Excel's "CSV (Macintosh)"
}

var errLongRow = errors.New("a row is longer than the limit of 1 MiB, or a quote is never closed")

func (s *source) Read(p []byte) (int, error) {
	if s.read-s.rowStart > maxRow {
		return 0, errLongRow
	}
	n, err := s.r.Read(p)
	for i := 0; s.onlyCR && i < n; i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	if n > 0 {
		s.read, s.last = s.read+int64(n), p[n-1]
	}
	s.ended = err == io.EOF
	return n, err
}
