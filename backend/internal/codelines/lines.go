package codelines

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"io"
	"math"
	"path"
	"slices"

	"github.com/gpuprof/gpuprof/internal/linetable"
)

// lineTables gathers the rows of all compilation units.
type lineTables struct {
	sections map[string][]byte // by name, without ".debug_"
	rows     []row
	files    []string
	numbers  map[string]uint32 // of files
	seen     map[int64]bool    // the offsets of tables
	// left is what may still be spent on reading tables and on keeping paths, in bytes.
	left int
}

func newLineTables() *lineTables {
	return &lineTables{
		sections: map[string][]byte{}, numbers: map[string]uint32{}, seen: map[int64]bool{}, left: 2 * maxSection,
	}
}

func readLines(f *elfFile) (rows []row, files []string, err error) {
	defer recoverAs(&err)
	t := newLineTables()
	for _, name := range []string{"info", "abbrev", "line", "str", "line_str", "str_offsets", "addr", "rnglists"} {
		if t.sections[name], err = f.contents(".debug_" + name); err != nil {
			return nil, nil, err
		}
	}
	cutLongStrings(t.sections["str"])
	cutLongStrings(t.sections["line_str"])
	for info, units := t.sections["info"], 0; len(info) > 0; units++ {
		var unit []byte
		if unit, info, err = linetable.SplitUnit(info); err != nil {
			return nil, nil, err
		}
		if units == maxUnits || len(t.sections["abbrev"]) > maxAbbreviations {
			return nil, nil, errTooLarge
		}
		if err := t.addUnit(unit); err != nil {
			return nil, nil, err
		}
	}
	return t.sorted()
}

func (t *lineTables) sorted() ([]row, []string, error) {
	if len(t.rows) == 0 {
		return nil, nil, ErrNoLines
	}
	// Where one sequence ends at the address at which another begins, the beginning sorts last, and so wins.
	slices.SortStableFunc(t.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(min(a.line, 1), min(b.line, 1)))
	})
	return t.rows, t.files, nil
}

// addUnit shows debug/dwarf only the start of one unit: its first entry is all that
// lines need.
func (t *lineTables) addUnit(unit []byte) error {
	unit = unit[:min(len(unit), maxRootEntry)]
	le.PutUint32(unit, uint32(len(unit)-4))
	data, err := dwarf.New(t.sections["abbrev"], nil, nil, unit, t.sections["line"], nil, nil, t.sections["str"])
	if err != nil {
		return err
	}
	for _, name := range []string{"line_str", "str_offsets", "addr", "rnglists"} {
		if err := data.AddSection(".debug_"+name, t.sections[name]); err != nil {
			return err
		}
	}
	root, err := data.Reader().Next()
	if err != nil || root == nil {
		return err
	}
	offset, ok := root.Val(dwarf.AttrStmtList).(int64)
	if !ok || t.seen[offset] {
		return nil
	}
	t.seen[offset] = true
	table, _, err := linetable.SplitUnit(t.sections["line"][min(uint64(offset), uint64(len(t.sections["line"]))):])
	if err != nil {
		return err
	}
	folder, _ := root.Val(dwarf.AttrCompDir).(string)
	t.left -= len(table)
	if t.left < 0 || len(folder) > maxPath {
		return errTooLarge
	}
	if err := linetable.Check(table); err != nil {
		return err
	}
	reader, err := data.LineReader(root)
	if err != nil || reader == nil {
		return err
	}
	return t.addRows(reader, folder)
}

func (t *lineTables) addRows(reader *dwarf.LineReader, folder string) error {
	numbers := map[*dwarf.LineFile]uint32{}
	var e dwarf.LineEntry
	for first := len(t.rows); ; {
		if err := reader.Next(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		next := row{address: e.Address}
		if !e.EndSequence && e.File != nil && e.Line > 0 && e.Line <= math.MaxInt32 {
			number, known := numbers[e.File]
			if !known {
				number = t.number(folder, e.File.Name)
				numbers[e.File] = number
			}
			next.file, next.line = number, uint32(e.Line)
		}
		// A row that covers no instruction gives way to the next.
		if last := len(t.rows) - 1; last >= first && t.rows[last].address == next.address {
			t.rows = t.rows[:last]
		}
		if len(t.rows) == maxRows || t.left < 0 {
			return errTooLarge
		}
		t.rows = append(t.rows, next)
		if e.EndSequence {
			first = len(t.rows)
		}
	}
}

// number returns a file's index in files. It completes the path, which debug/dwarf leaves relative in DWARF 5.
func (t *lineTables) number(folder, name string) uint32 {
	if !path.IsAbs(name) && path.IsAbs(folder) {
		name = folder + "/" + name
	}
	name = path.Clean(name)
	number, known := t.numbers[name]
	if !known {
		number = uint32(len(t.files))
		t.numbers[name] = number
		t.files = append(t.files, name)
		t.left -= len(name)
	}
	return number
}
