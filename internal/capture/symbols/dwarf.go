package symbols

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"sort"

	"github.com/gpuprof/gpuprof/internal/linetable"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// maxCompressed bounds the bytes that a file's compressed sections expand to.
	maxCompressed = 128 << 20
	// maxEntries bounds the rows and scopes that are kept for one file, and the address ranges of its units.
	maxEntries = 1 << 20
)

// debugInfo reads each compilation unit when an address in it is first asked for.
type debugInfo struct {
	data    *dwarf.Data
	lines   []byte // the section
	spans   []span // of the units
	units   map[dwarf.Offset]*unit
	entries int // in units
}

// A span is a range of addresses, and the entry that has it.
type span struct {
	start, end uint64
	entry      dwarf.Offset
}

func (s span) has(address uint64) bool { return s.start <= address && address < s.end }

type unit struct {
	folder string
	files  []*dwarf.LineFile
	rows   []row // by address
	// scopes are those of functions and of inlined calls. Each comes before those within it.
	scopes []span
}

// A row covers the addresses from its own to the next row's. Its line is zero if they have none.
type row struct {
	address uint64
	file    *dwarf.LineFile
	line    int
}

// openDebugInfo returns nil if a file has no DWARF that can be read.
func openDebugInfo(file *os.File, parsed *elf.File) *debugInfo {
	if parsed.Section(".debug_info") == nil {
		return nil
	}
	d := &debugInfo{units: map[dwarf.Offset]*unit{}}
	defer runtime.KeepAlive(d)
	image, err := mapFile(file, d)
	if err != nil {
		return nil
	}
	room := int64(maxCompressed)
	section := func(name string) []byte { return contents(image, parsed.Section(".debug_"+name), &room) }
	d.lines = section("line")
	d.data, err = dwarf.New(section("abbrev"), nil, nil, section("info"), d.lines, nil, section("ranges"),
		section("str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{"line_str", "str_offsets", "addr", "rnglists"} {
		if d.data.AddSection(".debug_"+name, section(name)) != nil {
			return nil
		}
	}
	for r := d.data.Reader(); len(d.spans) < maxEntries; r.SkipChildren() {
		entry, err := r.Next()
		if err != nil || entry == nil || entry.Tag == 0 {
			break
		}
		d.spans = d.appendSpans(d.spans, entry)
	}
	return d
}

// contents returns nothing for a section that is missing, malformed, or compressed and larger than room.
func contents(image []byte, s *elf.Section, room *int64) []byte {
	switch {
	case s == nil, s.Type == elf.SHT_NOBITS:
		return nil
	case s.Flags&elf.SHF_COMPRESSED == 0:
		rest := image[min(s.Offset, uint64(len(image))):]
		return rest[:min(s.FileSize, uint64(len(rest)))]
	case s.Size > uint64(*room):
		return nil
	}
	*room -= int64(s.Size)
	data := make([]byte, s.Size)
	if _, err := io.ReadFull(s.Open(), data); err != nil {
		return nil
	}
	return data
}

func (d *debugInfo) appendSpans(spans []span, entry *dwarf.Entry) []span {
	ranges, _ := d.data.Ranges(entry) // a malformed entry has none
	for _, r := range ranges {
		if isLinked(r[0]) {
			spans = append(spans, span{r[0], r[1], entry.Offset})
		}
	}
	return spans
}

// isLinked reports false for the start of code that the linker has dropped. Its description stays behind.
func isLinked(start uint64) bool { return start > 1 }

func (d *debugInfo) frames(address uint64) []tracing.Frame {
	defer runtime.KeepAlive(d)
	i := slices.IndexFunc(d.spans, func(s span) bool { return s.has(address) })
	if i < 0 {
		return nil
	}
	u := d.unit(d.spans[i].entry)
	place := u.place(address)
	var frames []tracing.Frame
	for _, scope := range slices.Backward(u.scopes) {
		if !scope.has(address) {
			continue
		}
		entry := d.entry(scope.entry)
		place.Function = d.nameOf(entry)
		frames = append(frames, place)
		if entry.Tag == dwarf.TagSubprogram {
			return frames
		}
		place = u.callOf(entry)
	}
	// The unit has only lines, so the symbol table has to give the name.
	if place.Line > 0 && len(frames) == 0 {
		return []tracing.Frame{place}
	}
	return nil
}

// entry returns an empty entry in place of one that cannot be read.
func (d *debugInfo) entry(offset dwarf.Offset) *dwarf.Entry {
	r := d.data.Reader()
	r.Seek(offset)
	entry, _ := r.Next()
	return cmp.Or(entry, new(dwarf.Entry))
}

// nameOf follows an entry to its declaration, and prefers the mangled name, which has the namespace.
func (d *debugInfo) nameOf(entry *dwarf.Entry) (name string) {
	const longestChain, attrOldLinkageName = 8, 0x2007
	for range longestChain {
		if mangled, ok := cmp.Or(entry.Val(dwarf.AttrLinkageName), entry.Val(attrOldLinkageName)).(string); ok {
			return mangled[:min(len(mangled), maxName)]
		}
		if plain, ok := entry.Val(dwarf.AttrName).(string); ok {
			name = plain[:min(len(plain), maxName)]
		}
		next, ok := cmp.Or(entry.Val(dwarf.AttrAbstractOrigin), entry.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !ok {
			break
		}
		entry = d.entry(next)
	}
	return name
}

func (d *debugInfo) unit(offset dwarf.Offset) *unit {
	if u := d.units[offset]; u != nil {
		return u
	}
	if d.entries > maxEntries {
		d.units, d.entries = map[dwarf.Offset]*unit{}, 0
	}
	u := new(unit)
	d.units[offset] = u // so that one which cannot be read is tried only once
	root := d.entry(offset)
	u.folder, _ = root.Val(dwarf.AttrCompDir).(string)
	// Without all its scopes, a unit's lines would be given to the wrong functions.
	if scopes, whole := d.readScopes(offset); whole {
		u.scopes = scopes
		u.rows, u.files = d.readRows(root)
	}
	d.entries += 1 + len(u.rows) + len(u.scopes)
	return u
}

func (d *debugInfo) readScopes(root dwarf.Offset) (scopes []span, whole bool) {
	r := d.data.Reader()
	r.Seek(root)
	for depth := 0; len(scopes) < maxEntries; {
		entry, err := r.Next()
		if err != nil || entry == nil {
			break
		}
		switch entry.Tag {
		case 0:
			depth--
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			scopes = d.appendSpans(scopes, entry)
		}
		if entry.Children {
			depth++
		}
		if depth <= 0 {
			return scopes, true
		}
	}
	return nil, false
}

func (d *debugInfo) readRows(root *dwarf.Entry) (rows []row, files []*dwarf.LineFile) {
	offset, _ := root.Val(dwarf.AttrStmtList).(int64)
	table, _, err := linetable.SplitUnit(d.lines[min(uint64(offset), uint64(len(d.lines))):])
	if err != nil || linetable.Check(table) != nil {
		return nil, nil
	}
	reader, err := d.data.LineReader(root)
	if err != nil || reader == nil {
		return nil, nil
	}
	whole := 0 // the rows of the sequences that have ended
	for e := (dwarf.LineEntry{}); len(rows) < maxEntries && reader.Next(&e) == nil; {
		// A row that covers no instruction gives way to the next.
		if last := len(rows) - 1; last >= whole && rows[last].address == e.Address {
			rows = rows[:last]
		}
		if !e.EndSequence {
			rows = append(rows, row{e.Address, e.File, e.Line})
			continue
		}
		rows = append(rows, row{address: e.Address})
		if isLinked(rows[whole].address) {
			whole = len(rows)
		}
		rows = rows[:whole]
	}
	rows = rows[:whole]
	// Where one sequence ends at the address at which another begins, the beginning sorts last, and so wins.
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(min(a.line, 1), min(b.line, 1)))
	})
	return rows, reader.Files()
}

// place returns the file and line of an instruction.
func (u *unit) place(address uint64) tracing.Frame {
	i := sort.Search(len(u.rows), func(i int) bool { return u.rows[i].address > address })
	if i == 0 {
		return tracing.Frame{}
	}
	return u.frame(u.rows[i-1].file, u.rows[i-1].line)
}

// callOf returns the file and line of an inlined call.
func (u *unit) callOf(entry *dwarf.Entry) tracing.Frame {
	file, hasFile := entry.Val(dwarf.AttrCallFile).(int64)
	line, _ := entry.Val(dwarf.AttrCallLine).(int64)
	if !hasFile || uint64(file) >= uint64(len(u.files)) {
		return tracing.Frame{}
	}
	return u.frame(u.files[file], int(line))
}

// frame completes the path, which debug/dwarf leaves relative in DWARF 5.
func (u *unit) frame(file *dwarf.LineFile, line int) tracing.Frame {
	if file == nil || line <= 0 || len(file.Name)+len(u.folder) > maxName {
		return tracing.Frame{}
	}
	name := file.Name
	if !path.IsAbs(name) && path.IsAbs(u.folder) {
		name = u.folder + "/" + name
	}
	return tracing.Frame{File: path.Clean(name), Line: line}
}
