package codelines

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// elfFile stands in for elf.File, which would copy the name of every section and symbol, however many share
// their bytes. Its methods panic for what is not within the image.
type elfFile struct {
	image    []byte
	sections []elf.Section64
	names    []byte
	symbols  []elf.Sym64
	// symbolNames is the symbols' string table.
	symbolNames string
}

// openELF takes a 64-bit, little-endian file for one kind of machine, and reads its symbols.
func openELF(image []byte, machine elf.Machine, kind string) (*elfFile, error) {
	var header elf.Header64
	_, err := binary.Decode(image, le, &header)
	if err != nil || !bytes.HasPrefix(image, []byte(elf.ELFMAG+"\x02\x01")) || elf.Machine(header.Machine) != machine {
		return nil, errors.New("it is not " + kind)
	}
	f := &elfFile{image: slices.Clip(image), sections: make([]elf.Section64, header.Shnum)}
	_, err = binary.Decode(image[min(header.Shoff, uint64(len(image))):], le, f.sections)
	if err != nil || header.Shstrndx >= header.Shnum {
		return nil, errors.New("its table of sections is malformed")
	}
	f.names = f.data(&f.sections[header.Shstrndx])

	table := f.section(".symtab")
	if table.Size == 0 {
		table = f.section(".dynsym")
	}
	f.symbolNames = string(f.data(&f.sections[table.Link]))
	f.symbols = make([]elf.Sym64, len(f.data(table))/elf.Sym64Size)
	_, err = binary.Decode(f.data(table), le, f.symbols)
	return f, err
}

// section returns an empty one if there is none of that name.
func (f *elfFile) section(name string) *elf.Section64 {
	terminated := append([]byte(name), 0)
	for i := range f.sections {
		if at := int64(f.sections[i].Name); at < int64(len(f.names)) && bytes.HasPrefix(f.names[at:], terminated) {
			return &f.sections[i]
		}
	}
	return &elf.Section64{}
}

func (f *elfFile) data(s *elf.Section64) []byte { return f.image[s.Off:][:s.Size] }

// contents returns a copy of a section, uncompressed.
func (f *elfFile) contents(name string) (data []byte, err error) {
	s := f.section(name)
	stored := bytes.NewReader(f.data(s))
	header := elf.Chdr64{Size: s.Size}
	if elf.SectionFlag(s.Flags)&elf.SHF_COMPRESSED != 0 {
		err = binary.Read(stored, le, &header)
	}
	if err != nil || header.Size > maxSection {
		return nil, fmt.Errorf("the section %q is too large", name)
	}
	var r io.Reader = stored
	switch elf.CompressionType(header.Type) {
	case elf.COMPRESS_ZLIB:
		r, err = zlib.NewReader(stored)
	case elf.COMPRESS_ZSTD:
		r, err = zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxSection))
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, int64(header.Size)))
}
