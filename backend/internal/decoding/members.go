package decoding

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

var le = binary.LittleEndian

// Member is where an integer lies in a record. The zero Member reads as zero.
type Member struct {
	offset uint32
	mask   uint64
}

// MemberAt is for a field of at most 8 bytes.
func MemberAt(f abi.Field) Member { return Member{uint32(f.Offset), 1<<(8*uint(f.Size)) - 1} }

// Present reports whether the record has the member.
func (m Member) Present() bool { return m.mask != 0 }

// Read takes 8 bytes whatever the size, which spares a branch: p's capacity must
// reach that far. See Padded.
func (m Member) Read(p []byte) uint64 {
	at := int(m.offset)
	return le.Uint64(p[at:at+8]) & m.mask
}

// Padded returns p with room for any Member within it to be read.
func Padded(p []byte) []byte {
	if cap(p)-len(p) >= 8 {
		return p
	}
	return append(make([]byte, 0, len(p)+8), p...)
}

// Extra is a member that becomes a tracing.Field.
type Extra struct {
	abi.Field
	names map[int64]string // of its enum
}

// NewExtra reports false for a member that means nothing outside the process.
func NewExtra(view abi.View, f abi.Field) (Extra, bool) {
	const longestBytes = 256
	x := Extra{Field: f, names: map[int64]string{}}
	for _, v := range slices.Backward(view.Enum(f.Enum)) {
		x.names[v.Value] = v.Name
	}
	return x, f.Kind != abi.Pointer && (f.Kind != abi.Bytes || f.Size <= longestBytes)
}

// Read gives a string's member as a number, for the caller to look up.
func (x *Extra) Read(p []byte) tracing.Field {
	f := tracing.Field{Name: x.Name}
	switch raw := p[x.Offset:][:x.Size]; x.Kind {
	case abi.Chars:
		f.Text = CString(raw)
	case abi.Bytes:
		f.Text = hex.EncodeToString(raw)
	case abi.Float:
		if x.Size == 4 {
			f.Text = strconv.FormatFloat(float64(math.Float32frombits(le.Uint32(raw))), 'g', -1, 32)
		} else {
			f.Text = strconv.FormatFloat(math.Float64frombits(le.Uint64(raw)), 'g', -1, 64)
		}
	default:
		value := MemberAt(x.Field).Read(p) >> x.BitOffset
		unused := 64 - cmp.Or(x.Bits, 8*x.Size)
		f.Value = int64(value << unused >> unused)
		if x.Kind == abi.Int {
			f.Value = int64(value<<unused) >> unused
		}
		f.Text = x.names[f.Value]
	}
	return f
}

// CString returns the text before the first NUL.
func CString(p []byte) string {
	text, _, _ := bytes.Cut(p, []byte{0})
	return string(text)
}

// Floats reads an array of doubles.
func Floats(p []byte) []float64 {
	values := make([]float64, len(p)/8)
	for i := range values {
		values[i] = math.Float64frombits(le.Uint64(p[8*i:]))
	}
	return values
}
