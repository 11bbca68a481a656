package symbols

import (
	"bytes"
	"debug/elf"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
)

// debugLink names the file into which a program's symbols and DWARF were moved.
type debugLink struct {
	name     string
	checksum uint32
}

// readDebugLink reports false if a file has no such link.
func readDebugLink(f *elf.File) (debugLink, bool) {
	const maxSize, checksumSize = 512, 4
	section := f.Section(".gnu_debuglink")
	if section == nil || section.Flags&elf.SHF_COMPRESSED != 0 {
		return debugLink{}, false
	}
	// A read that fails part way gives a wrong checksum, with which no file is found.
	data, _ := io.ReadAll(io.LimitReader(section.Open(), maxSize))
	name, rest, _ := bytes.Cut(data, []byte{0})
	if len(rest) < checksumSize {
		return debugLink{}, false
	}
	return debugLink{filepath.Base(string(name)), le.Uint32(rest[len(rest)-checksumSize:])}, true
}

// openDebugFile looks for the file that a program without DWARF links to, beside each path that the program
// has or had, and in .debug there. It returns nil if there is none.
//
// It does not look in /usr/lib/debug. The lines of a system library would make it pass for the user's own code.
func openDebugFile(program *elf.File, programPaths []string) *elfFile {
	link, ok := readDebugLink(program)
	if !ok || program.Section(".debug_info") != nil {
		return nil
	}
	var paths []string
	for _, path := range programPaths {
		folder, _ := filepath.Split(path)
		paths = append(paths, folder+link.name, folder+".debug/"+link.name)
	}
	for _, path := range paths {
		found := openELF(path, func(f *elfFile) bool {
			return f.parsed.SectionByType(elf.SHT_SYMTAB) != nil && hasChecksum(f.file, link.checksum)
		})
		if found != nil {
			return found
		}
	}
	return nil
}

func hasChecksum(file *os.File, want uint32) bool {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, math.MaxInt64))
	return err == nil && sum.Sum32() == want
}
