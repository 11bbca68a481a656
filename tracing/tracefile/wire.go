package tracefile

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/internal/names"
)

func appendUint(b []byte, field protowire.Number, v uint64) []byte {
	if v == 0 {
		return b
	}
	return appendVarint(b, field, v)
}

// appendVarint appends a number even if it is zero.
func appendVarint(b []byte, field protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), v)
}

func appendBytes(b []byte, field protowire.Number, v []byte) []byte {
	if len(v) == 0 {
		return b
	}
	return appendElement(b, field, v)
}

// appendElement appends one value of a repeated field, even an empty one.
func appendElement[T string | []byte](b []byte, field protowire.Number, v T) []byte {
	b = protowire.AppendTag(b, field, protowire.BytesType)
	return append(protowire.AppendVarint(b, uint64(len(v))), v...)
}

// appendText appends one of the short strings that describe a recording.
func appendText[S ~string](b []byte, field protowire.Number, s S) []byte {
	if s == "" {
		return b
	}
	return appendElement(b, field, names.Cut(string(s), maxTextBytes))
}

// fields walks the fields of a protobuf message. After next, number is set,
// and value or bytes by the field's wire type; the other is zero.
type fields struct {
	rest   []byte
	number protowire.Number
	value  uint64
	bytes  []byte
	err    error
}

func (f *fields) next() bool {
	if len(f.rest) == 0 || f.err != nil {
		return false
	}
	number, wire, n := protowire.ConsumeTag(f.rest)
	if n >= 0 {
		f.number, f.value, f.bytes, f.rest = number, 0, nil, f.rest[n:]
		switch wire {
		case protowire.VarintType:
			f.value, n = protowire.ConsumeVarint(f.rest)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(f.rest)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			n = protowire.ConsumeFieldValue(number, wire, f.rest)
		default:
			f.err = fmt.Errorf("field %d has wire type %d", number, wire)
			return false
		}
	}
	if n < 0 {
		f.err = fmt.Errorf("a field is malformed: %v", protowire.ParseError(n))
		return false
	}
	f.rest = f.rest[n:]
	return true
}

// text returns the current field as a string.
func (f *fields) text() string {
	if !f.within("bytes in a string", len(f.bytes), maxStringBytes) {
		return ""
	}
	return string(f.bytes)
}

// within reports whether n is within a limit, and ends the walk if not.
func (f *fields) within(what string, n, limit int) bool {
	if n > limit {
		f.fail(limitError(what, limit))
	}
	return n <= limit
}

// fail ends the walk with err, unless that is nil.
func (f *fields) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func limitError(what string, limit int) error {
	return fmt.Errorf("it has more %s than the limit of %d", what, limit)
}
