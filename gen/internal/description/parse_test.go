package description

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const releases = `release 1.0 version=1 min=1 max=1
release 1.1 version=2 min=2 max=3
release 2.0 version=4 min=4 max=4
release 3.0 version=5 min=5 max=5
`

func TestRoundTrip(t *testing.T) {
	text := preamble + "\n" + releases + `pin A 9

enum E int32 @1.0..
value E A -1 @1.0,2.0..
value E A 2 @1.1
record E A S @1.0..2.0
attribute E A []uint32:E @3.0..

struct S size=24 @1.0..
structsize S 20 @1.1..
field S a.b offset=0 size=1 uint8 union bits=2+3 @1.0..
field S c offset=8 size=16 [2]*char @1.0..

func f void =handle:H n=*struct:S ... @1.1..2.0

const C -2 @1.0..

skip g two words @1.0..
`
	d, err := Parse("x.abi", []byte(text))
	require.NoError(t, err)
	assert.Equal(t, text, string(d.Marshal()))
	assert.Equal(t, int64(2), d.Releases[1].Enums["E"].Value("A").Number)
	assert.Nil(t, d.Releases[3].Functions["f"])
}

func TestParseErrors(t *testing.T) {
	for line, want := range map[string]string{
		"<<<<<<< HEAD":                               `unknown kind of fact "<<<<<<<"`,
		"release 4.0 version=x":                      "malformed release",
		"release 4.0 version=6 min=6 max=6":          "before every fact",
		"pin A":                                      "malformed pin",
		"const C 1":                                  "malformed const",
		"const C one @1.0":                           `const C in 1.0: strconv.ParseInt: parsing "one"`,
		"const C 1 @9.9":                             `"9.9" is not a run of described releases`,
		"const C 1 @2.0..1.0":                        "is not a run",
		"enum E uint32 @1.1":                         "enum E is stated twice for 1.1",
		"enum F uint7 @1.0":                          `unknown type "uint7"`,
		"value F A 1 @1.0":                           "not declared above",
		"record E A S @1.0":                          "not declared above",
		"field T a offset=0 size=1 char @1.0":        "not declared above",
		"field S a offset=0 char @1.0":               "want an offset, a size and a type",
		"field S a offset=0 size=1 char packed @1.0": `unknown detail "packed"`,
		"func f void int32 @1.0":                     "is not name=type",
	} {
		_, err := Parse("x.abi", []byte(releases+"enum E uint32 @1.0..\nstruct S size=1 @1.0..\n"+line+"\n"))
		assert.ErrorContains(t, err, "x.abi:7: ", line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestDiffIsBrief(t *testing.T) {
	d, err := Parse("x.abi", []byte(releases+`
enum E uint32 @1.0
value E A 1 @1.0
struct S size=4 @1.1
field S a offset=0 size=4 int32 @1.1
func f void before=int32 @1.0
func f void after=int32 @1.1
`))
	require.NoError(t, err)
	assert.Equal(t, []Change{
		{Subject: Subject{Kind: Enum, Name: "E"}, Old: "uint32"},
		{Subject: Subject{Kind: Struct, Name: "S"}, New: "size=4"},
	}, Diff(d.Releases[0], d.Releases[1]))
}
