package symbols

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"sort"
)

const (
	maxSections     = 4096
	maxSectionNames = 64 << 10 // bytes
	maxFunctions    = 1 << 22
	maxName         = 16 << 10
	maxNotes        = 4096 // bytes
)

var le = binary.LittleEndian

// hasSaneSections checks what debug/elf would allocate for without asking: it copies each section's name.
func hasSaneSections(file io.ReaderAt) bool {
	var header elf.Header64
	var names elf.Section64
	read := func(at uint64, to any) bool {
		return binary.Read(io.NewSectionReader(file, int64(at&math.MaxInt64), 64), le, to) == nil
	}
	return read(0, &header) && bytes.HasPrefix(header.Ident[:], []byte(elf.ELFMAG+"\x02\x01")) &&
		header.Shstrndx < header.Shnum && header.Shnum <= maxSections &&
		read(header.Shoff+uint64(header.Shstrndx)*uint64(header.Shentsize), &names) &&
		names.Size <= maxSectionNames && elf.SectionFlag(names.Flags)&elf.SHF_COMPRESSED == 0
}

// buildID reads the notes that are loaded, as the agent does.
func buildID(f *elf.File) (id string) {
	const headSize, typeBuildID = 12, 3
	for _, segment := range f.Progs {
		if segment.Type != elf.PT_NOTE {
			continue
		}
		alignment := uint64(4)
		if segment.Align == 8 {
			alignment = 8
		}
		padded := func(size uint64) uint64 { return (size + alignment - 1) &^ (alignment - 1) }
		notes, _ := io.ReadAll(io.LimitReader(segment.Open(), maxNotes)) // what could be read is enough
		for len(notes) >= headSize {
			nameSize, size := uint64(le.Uint32(notes)), uint64(le.Uint32(notes[4:]))
			start := padded(headSize + nameSize)
			if start+size > uint64(len(notes)) {
				break
			}
			if le.Uint32(notes[8:]) == typeBuildID && string(notes[headSize:][:nameSize]) == "GNU\x00" {
				id = string(notes[start:][:size])
			}
			notes = notes[min(start+padded(size), uint64(len(notes))):]
		}
	}
	return id
}

// functions is a symbol table. Its names stay in the file, as a framework's add up to tens of megabytes.
type functions struct {
	list  []function // by address
	names io.ReaderAt
}

type function struct{ address, size, name uint32 }

func readFunctions(f *elf.File) functions {
	table := cmp.Or(f.SectionByType(elf.SHT_SYMTAB), f.SectionByType(elf.SHT_DYNSYM))
	if table == nil || int(table.Link) >= len(f.Sections) {
		return functions{}
	}
	names := f.Sections[table.Link]
	if (table.Flags|names.Flags)&elf.SHF_COMPRESSED != 0 {
		return functions{}
	}
	var list []function
	var raw [elf.Sym64Size]byte
	for r := bufio.NewReaderSize(table.Open(), 256<<10); len(list) < maxFunctions; {
		if _, err := io.ReadFull(r, raw[:]); err != nil {
			break
		}
		address, size := le.Uint64(raw[8:]), le.Uint64(raw[16:])
		defined := elf.SectionIndex(le.Uint16(raw[6:])) != elf.SHN_UNDEF
		if defined && elf.ST_TYPE(raw[4]) == elf.STT_FUNC && size > 0 && address|size <= math.MaxUint32 {
			list = append(list, function{uint32(address), uint32(size), le.Uint32(raw[:])})
		}
	}
	slices.SortFunc(list, func(a, b function) int {
		return cmp.Compare(uint64(a.address)<<32|uint64(a.name), uint64(b.address)<<32|uint64(b.name))
	})
	return functions{slices.Clone(list), names}
}

// at returns no name for an address between functions, which in a stripped file is that of another.
func (t functions) at(address uint64) string {
	i := sort.Search(len(t.list), func(i int) bool { return uint64(t.list[i].address) > address })
	if i == 0 || address-uint64(t.list[i-1].address) >= uint64(t.list[i-1].size) {
		return ""
	}
	text := make([]byte, maxName)
	n, _ := t.names.ReadAt(text, int64(t.list[i-1].name)) // the section may end before the buffer does
	name, _, whole := bytes.Cut(text[:n], []byte{0})
	if !whole {
		return ""
	}
	return string(name)
}
