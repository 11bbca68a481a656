// Package profile defines what the generator must be told about a vendor. The
// rest of the generator knows no vendor's names.
package profile

import (
	"errors"
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/internal/abi"
)

// ErrTooOld is what Headers.Identify wraps for a release that is not supported.
var ErrTooOld = errors.New("release is too old")

// A Profile describes one vendor's SDK.
//
// Headers decides what enters the description, so a change to it takes effect
// when the releases are added again. The rest applies at each regeneration and
// needs no SDK. An expression that is nil matches nothing, unless it says otherwise.
type Profile struct {
	// Name names the SDK on the command line, and its description.
	Name string
	// Title names the SDK in comments.
	Title string
	// Dir is the backend's package, relative to the module's root.
	Dir string

	Headers Headers

	// Status is the enum that functions return.
	Status string
	// Kinds is the enum of buffered records, and Domains that of callback domains.
	Kinds, Domains Family
	// Operations gives, by the name of a domain, the enum of its operations.
	Operations map[string]Family
	// KindsHaveOperations says that Operations also gives those of the kinds.
	KindsHaveOperations bool
	// Record, if set, names the struct of a kind whose comment names none.
	Record func(kind string) string
	// Payload, if set, names the struct that the callbacks of a domain get. Asked
	// about one operation, it names a struct only if that has its own.
	Payload func(domain, operation string) string
	// Omit gives the reason for each function that is declared but not to be called.
	Omit map[string]string

	// Widener matches enumerators that only fix an enum's width.
	Widener *regexp.Regexp
	// Counter matches the ending of an enumerator that may count the others.
	Counter *regexp.Regexp
	// Padding matches the last part of the path of a member that holds nothing.
	Padding *regexp.Regexp
	Patches []Patch

	// Exported matches the enums that get a Go type. The others are only in the
	// tables. If it is nil, all do.
	Exported *regexp.Regexp
	Naming   Naming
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
	// Probes are read with it, where the version alone does not tell releases apart.
	Probes []string
	// Identify names the release, given the integer macros of those headers and,
	// under "sizeof NAME", the size of each of their structs.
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

	// Opaque matches the structs whose members are left out.
	Opaque *regexp.Regexp
	// Callbacks matches the types of function pointer whose prototypes are
	// described, so that adding a release shows how they change.
	Callbacks *regexp.Regexp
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
	// Stem is what the library puts in place of the prefix in an operation's name.
	Stem string
}

// Member returns the name under which a kind or a domain is listed. It reports
// false for the enumerator that stands for no member.
func (f Family) Member(enumerator string) (string, bool) {
	name := strings.TrimPrefix(enumerator, f.Prefix)
	return strings.ToLower(name), name != f.None
}

// Operation returns the name under which an operation is listed.
func (f Family) Operation(enumerator string) string {
	return f.Stem + strings.TrimPrefix(enumerator, f.Prefix)
}

// Exports reports whether an enum gets a Go type.
func (p *Profile) Exports(enum string) bool { return p.Exported == nil || p.Exported.MatchString(enum) }

// Matches applies one of a profile's expressions, which may be nil.
func Matches(re *regexp.Regexp, s string) bool { return re != nil && re.MatchString(s) }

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
	// Structs get a macro for the offset of each field that never moves. Each entry is "NAME: PATH...",
	// with the fields that the collector cannot do without. Generation fails if one of those moves,
	// changes size or disappears.
	Structs []string
	// Functions are listed, with their parameters, in one X-macro.
	Functions []string
	// Changing lists functions whose parameters differ between releases. Each
	// prototype gets a pointer type, named after the release that brought it.
	Changing []string
}
