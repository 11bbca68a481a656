package tracefile

import (
	"bytes"
	"fmt"
	"unicode"
)

// foreignKinds are the files most easily mistaken for a trace, by how they begin.
var foreignKinds = map[string]string{
	"\x1f\x8b":         "a gzip file",
	"\x28\xb5\x2f\xfd": "a zstd file",
	"PK\x03\x04":       "a zip archive",
	"\x7fELF":          "an ELF binary",
	"SQLite format 3":  "an SQLite database",
	"PAR1":             "a Parquet file",
	"PERFILE2":         "a perf.data file",
	"{":                "JSON",
	"[":                "JSON",
}

// foreignFile returns the error for a file that begins with head and is no
// trace.
func foreignFile(head []byte) error {
	text := bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\ufeff")))
	for prefix, name := range foreignKinds {
		if bytes.HasPrefix(text, []byte(prefix)) {
			return fmt.Errorf("not a gpuprof trace: it looks like %s", name)
		}
	}
	isBinary := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) && !unicode.IsSpace(r) }
	if !bytes.ContainsFunc(text, isBinary) {
		return fmt.Errorf("not a gpuprof trace: it looks like text, beginning %q", head)
	}
	return fmt.Errorf("not a gpuprof trace: it begins %q", head)
}
