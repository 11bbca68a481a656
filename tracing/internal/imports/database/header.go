package database

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// The header of a database, and the offsets in it.
const (
	signature   = "SQLite format 3\x00"
	headerBytes = 100

	pageSizeAt = 16
	// The number of pages is valid if the numbers at changesAt and validForAt are equal.
	changesAt  = 24
	pagesAt    = 28
	validForAt = 92
)

// Is reports whether a file that begins with head is a database.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte(signature)) }

// StatedSize returns the bytes that a database has by its header, or zero if that does not tell.
func StatedSize(head []byte) int64 {
	if len(head) < headerBytes || !bytes.Equal(head[changesAt:][:4], head[validForAt:][:4]) {
		return 0
	}
	pageSize := int64(binary.BigEndian.Uint16(head[pageSizeAt:]))
	if pageSize == 1 {
		pageSize = 1 << 16
	}
	return pageSize * int64(binary.BigEndian.Uint32(head[pagesAt:]))
}

// checkSize refuses a file that is cut. A table's pages are all over the file, so what
// remains is no earlier part of the trace.
func checkSize(main *io.SectionReader) error {
	const advice = "copy or export it again"
	if main.Size() < headerBytes {
		return fmt.Errorf("it is an SQLite database that is cut short within its header: %s", advice)
	}
	head := make([]byte, headerBytes)
	if _, err := io.ReadFull(io.NewSectionReader(main, 0, headerBytes), head); err != nil {
		return err
	}
	if stated := StatedSize(head); main.Size() < stated {
		return fmt.Errorf("it is an SQLite database that is cut short, at %d of %d bytes: %s",
			main.Size(), stated, advice)
	}
	return nil
}
