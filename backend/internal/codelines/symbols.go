package codelines

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

func openELF(image []byte) (*elf.File, error) {
	if err := checkSections(image); err != nil {
		return nil, err
	}
	return elf.NewFile(bytes.NewReader(image))
}

// contents returns a copy, uncompressed, or nothing if there is no such section.
func contents(s *elf.Section) ([]byte, error) {
	if s == nil {
		return nil, nil
	}
	// An old-style compressed section tells its size only once it is open.
	if s.Size > maxSection || s.Flags&elf.SHF_COMPRESSED == 0 && strings.HasPrefix(s.Name, ".zdebug") {
		return nil, fmt.Errorf("the section %.32q is too large", s.Name)
	}
	return s.Data()
}

// readFunctions avoids elf.File.Symbols, which copies each name, however many
// symbols share its bytes.
func readFunctions(f *elf.File) (functions []function, names string, err error) {
	section := cmp.Or(f.SectionByType(elf.SHT_SYMTAB), f.SectionByType(elf.SHT_DYNSYM))
	if section == nil || int64(section.Link) >= int64(len(f.Sections)) {
		return nil, "", errors.New("it has no symbol table")
	}
	symbols, symbolsErr := contents(section)
	texts, textsErr := contents(f.Sections[section.Link])
	if err := cmp.Or(symbolsErr, textsErr); err != nil {
		return nil, "", err
	}
	for ; len(symbols) >= elf.Sym64Size; symbols = symbols[elf.Sym64Size:] {
		var s elf.Sym64
		if _, err := binary.Decode(symbols, le, &s); err != nil {
			return nil, "", err
		}
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && int64(s.Name) < int64(len(texts)) {
			functions = append(functions, function{s.Value, s.Size, s.Name})
		}
	}
	slices.SortStableFunc(functions, func(a, b function) int { return cmp.Compare(a.address, b.address) })
	return functions, string(texts), nil
}
