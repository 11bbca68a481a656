// Package profile defines what the generator must be told about a vendor. The
// rest of the generator knows no vendor's names.
package profile

import (
	"errors"
	"regexp"

	"github.com/gpuprof/gpuprof/internal/abi"
)

// ErrTooOld is what Headers.Identify wraps for a release that is not supported.
var ErrTooOld = errors.New("release is too old")

// A Profile describes one vendor's SDK.
//
// Headers decides what enters the description, so a change to it takes effect
// when the releases are added again. The rest applies at each regeneration and
// needs no SDK.
type Profile struct {
	// Name names the SDK on the command line, and its description.
	Name string
	// Title names the SDK in comments.
	Title string
	// Dir is the backend's package, relative to the module's root.
	Dir string
	// Tag is the build tag that turns the backend's C on.
	Tag string

	Headers Headers

	// Status is the enum that functions return.
	Status string
	// Kinds is the enum of buffered records, and Domains that of callback domains.
	Kinds, Domains Family
	// Operations gives, by the name of a domain, the enum of its operations.
	Operations map[string]Family

	// Widener matches enumerators that only fix an enum's width.
	Widener *regexp.Regexp
	// Counter matches the ending of an enumerator that may count the others.
	Counter *regexp.Regexp
	// Padding matches the last part of the path of a member that holds nothing.
	Padding *regexp.Regexp
	Patches []Patch

	Naming Naming
	// Topics splits the enums among files: each goes to the first that matches.
	Topics []Topic
	// Docs says, by C name, what an enum is. The text follows its Go name.
	Docs func(enum string) string

	Collector Collector
}

// Headers says how to find and read one release.
type Headers struct {
	// Env is the variable that names an installed SDK, and Dirs holds patterns
	// for the include folders under it.
	Env  string
	Dirs []string

	// Version is the header that tells the release. It is read without Prelude.
	Version string
	// Identify names the release, given the integer macros of that header.
	Identify func(macros map[string]int64) (abi.Release, error)

	// Own holds patterns for the headers to describe, relative to an include
	// folder. What they include from elsewhere is opaque.
	Own []string
	// Skip gives the reason for each pattern of headers that is not read.
	Skip map[string]string
	// Prelude is C that goes before the headers.
	Prelude string
	// Empty lists headers to replace with empty files.
	Empty []string

	// Constant matches the integer macros to keep.
	Constant *regexp.Regexp
	// SizeMacro matches a macro that gives the size to send in a struct. Its
	// first group is the struct's name.
	SizeMacro *regexp.Regexp
	// Record matches, in the comment of a kind, names that may be its record.
	// The first that is a struct wins.
	Record *regexp.Regexp
	// Attributes matches the enums whose enumerators select a typed value.
	Attributes *regexp.Regexp
	// AttributeType finds that type in an enumerator's comment, and returns a
	// typedef's name or a type as model.ParseType reads it, or "".
	AttributeType func(comment string) string
}

// A Family is an enum whose enumerators are listed without their prefix.
type Family struct {
	Enum, Prefix string
	// None is, without the prefix, the enumerator that stands for no member.
	None string
}

// A Topic is one generated file of enums.
type Topic struct {
	// File is the file's name without "_gen.go".
	File  string
	Enums *regexp.Regexp
}

// Collector lists what the hand-written C needs in its generated header.
type Collector struct {
	// Enums get a macro for each enumerator that has one number in all releases.
	Enums []string
	// Structs get a macro for the offset of each field that never moves.
	Structs []CollectorStruct
	// Functions are listed, with their parameters, in one X-macro.
	Functions []string
}

// A CollectorStruct is a struct that the collector reads.
type CollectorStruct struct {
	Name string
	// Needs lists the paths of fields that the collector cannot do without.
	// Generation fails if one of them moves, changes size or disappears.
	Needs []string
}
