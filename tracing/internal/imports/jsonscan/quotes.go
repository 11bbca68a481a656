package jsonscan

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// A place is where a string stands, which decides what can follow it.
type place uint8

const (
	anywhere place = iota
	// afterKey is the place of a member's value.
	afterKey
)

// lookAhead is how many bytes after a quote are searched for a sign that it ends no string.
const lookAhead = 256

var (
	// eventKey is in every event of a Chrome trace, so a name that reaches it has run too far.
	eventKey = []byte(`"ph":`)
	// afterName is what follows an event's name in the files that do not escape quotes.
	afterName = []byte(`"pid":`)
)

// fill reads until the buffer has n bytes from pos on, or no more can be had, and returns them.
func (s *Scanner) fill(n int) []byte {
	for len(s.buf)-s.pos < min(n, MaxString+2) {
		if !s.read() {
			break
		}
	}
	return s.buf[s.pos:]
}

// following returns the bytes after the quote at an offset from pos.
func (s *Scanner) following(quote int) []byte {
	rest := s.fill(quote + 1 + lookAhead)
	return rest[quote+1 : min(len(rest), quote+1+lookAhead)]
}

func skipSpace(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	return b
}

// canFollow reports whether JSON can go on in this way after a string, as far as after shows.
func canFollow(after []byte, at place) bool {
	after = skipSpace(after)
	if len(after) == 0 {
		return true
	}
	next := skipSpace(after[1:])
	switch after[0] {
	case ':':
		return at != afterKey
	case ',':
		if at == afterKey {
			return beginsMember(next)
		}
		return len(next) == 0 || structural[next[0]] || inWord[next[0]]
	case '}', ']':
		if at == afterKey && after[0] == ']' {
			return false
		}
		return len(next) == 0 || next[0] == ',' || next[0] == '}' || next[0] == ']'
	}
	return false
}

// beginsMember reports whether a key and its colon, or the object's end, can come next.
func beginsMember(b []byte) bool {
	if len(b) == 0 || b[0] == '}' {
		return true
	}
	if b[0] != '"' {
		return false
	}
	for i := 1; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '"':
			rest := skipSpace(b[i+1:])
			return len(rest) == 0 || rest[0] == ':'
		}
	}
	return true
}

// findEnd returns the offset from pos of the quote that ends a string which has quotes that
// were not escaped, the first of them at odd. If there is none, it fails and returns zero.
//
// The end is the first quote after which JSON can go on. A name may itself be JSON, so a quote
// within the name's own brackets is taken only if no better one comes.
func (s *Scanner) findEnd(odd int) int {
	brackets, fallback := 0, 0
	for i := 1; i <= MaxString; i++ {
		rest := s.fill(i + 1 + len(eventKey))
		if i >= len(rest) || bytes.HasPrefix(rest[i:], eventKey) {
			break
		}
		switch rest[i] {
		case '{', '[':
			brackets++
		case '}', ']':
			brackets--
		case '"':
			after := s.following(i)
			if !canFollow(after, s.place) {
				continue
			}
			if endsName(after) {
				return i
			}
			if brackets <= 0 {
				return s.confirmEnd(i)
			}
			if fallback == 0 {
				fallback = i
			}
		}
	}
	if fallback == 0 {
		s.pos += odd
		s.Fail(fmt.Errorf("%w: a string has a quote that is not escaped, or a comma is missing after it", ErrSyntax))
	}
	return fallback
}

// endsName reports whether the bytes after a quote are those after an event's name.
func endsName(after []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(after, ", \t\r\n"), afterName)
}

// confirmEnd returns end, unless the event's name plainly ends at a later quote and what lies
// between the two only begins as JSON does.
func (s *Scanner) confirmEnd(end int) int {
	after, _, _ := bytes.Cut(s.following(end), eventKey)
	upToKey, _, found := bytes.Cut(after, afterName)
	quote := bytes.LastIndexByte(upToKey, '"')
	if !found || quote < 0 || !endsName(after[quote+1:]) {
		return end
	}
	if json.Valid(fmt.Appendf(nil, `{"": ""%s}`, after[:quote+1])) {
		return end
	}
	return end + 1 + quote
}
