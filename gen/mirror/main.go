// Mirror writes Go's copy of the constants and structs in one of our own C headers, so that Go and C cannot
// come to disagree on them. It is for "go generate", and needs no C compiler:
//
//	go run ./gen/mirror [-prefix PREFIX] HEADER
//
// writes mirror_gen.go in the current folder. An enumerator such as RECORD_PC_TOTALS becomes the untyped
// constant RecordPCTotals. A struct such as pc_totals becomes the type PCTotals, which has the same layout on
// every system, and the constant PCTotalsSize. The prefix is dropped from each name, in either case.
//
// The header's includes are not read, so it may use only the integer types of stdint.h and bool. A struct
// that has a pointer is left out.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/gpuprof/gpuprof/gen/internal/output"
)

func main() {
	prefix := flag.String("prefix", "", "the `prefix` to drop from the C names")
	flag.Parse()
	pkg := os.Getenv("GOPACKAGE")
	if flag.NArg() != 1 || pkg == "" {
		fmt.Fprintln(os.Stderr, "usage: //go:generate go run ./gen/mirror [-prefix PREFIX] HEADER")
		os.Exit(2)
	}
	source, err := mirror(flag.Arg(0), pkg, *prefix)
	if err == nil {
		err = output.WriteFile("mirror_gen.go", source)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mirror:", err)
		os.Exit(1)
	}
}
