package jsonscan

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns a string's content or a number's spelling, valid until the next call.
// It is empty for null, an object or an array.
func (s *Scanner) Text() []byte {
	switch s.Peek() {
	case '"':
		return s.quoted()
	case '{', '[':
		s.Skip()
		return nil
	}
	if word := s.word(); string(word) != "null" {
		return word
	}
	return nil
}

// Uint returns a whole number, quoted or not, and fails for anything else but null.
func (s *Scanner) Uint() uint64 {
	text := s.Text()
	n, ok := Decimal(text, 0)
	if !ok && len(text) > 0 {
		s.Fail(fmt.Errorf("%.40q is %.40q, which is not a whole number in range", s.key, text))
	}
	return n
}

func (s *Scanner) quoted() []byte {
	raw := s.raw()
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	s.unescaped = unescape(s.unescaped[:0], raw)
	return s.unescaped
}

// unescape leaves an escape that JSON lacks as it is, such as one in a Windows path.
func unescape(out, raw []byte) []byte {
	for len(raw) > 0 {
		if r, ok := codeUnit(raw); ok {
			raw = raw[6:]
			if low, _ := codeUnit(raw); utf16.DecodeRune(r, low) != unicode.ReplacementChar {
				r, raw = utf16.DecodeRune(r, low), raw[6:]
			}
			out = utf8.AppendRune(out, r)
			continue
		}
		c := raw[0]
		raw = raw[1:]
		if c == '\\' && len(raw) > 0 {
			if i := strings.IndexByte(`"\/bfnrt`, raw[0]); i >= 0 {
				c, raw = "\"\\/\b\f\n\r\t"[i], raw[1:]
			}
		}
		out = append(out, c)
	}
	return out
}

func codeUnit(raw []byte) (rune, bool) {
	if len(raw) < 6 || raw[0] != '\\' || raw[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(raw[2:6]), 16, 16)
	return rune(n), err == nil
}

// Decimal returns a number times 10^scale, rounded to the nearest whole number, with
// no floating point on the way. It fails for a negative number and on overflow.
func Decimal(text []byte, scale int) (n uint64, ok bool) {
	point, end := -1, 0
	for ; end < len(text); end++ {
		if c := text[end]; c == '.' && point < 0 {
			point = end
		} else if c-'0' > 9 {
			break
		}
	}
	if end == 0 || end == 1 && point == 0 {
		return 0, false
	}
	if end < len(text) {
		exponent, err := strconv.ParseInt(string(text[end+1:]), 10, 10)
		if err != nil || text[end]|0x20 != 'e' {
			return 0, false
		}
		scale += int(exponent)
	}
	if point < 0 {
		point = end
	}
	// The result has point+scale digits, and the one after them rounds it.
	for i, left := 0, point+scale; left >= 0; i++ {
		var digit uint64
		if i < end {
			if i == point {
				continue
			}
			digit = uint64(text[i] - '0')
		}
		left--
		if left < 0 {
			if digit >= 5 {
				return n + 1, n < math.MaxUint64
			}
		} else if n >= math.MaxUint64/10 && n > (math.MaxUint64-digit)/10 {
			return 0, false
		} else {
			n = 10*n + digit
		}
	}
	return n, true
}
