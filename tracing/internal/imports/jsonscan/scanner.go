// Package jsonscan reads JSON as a stream, in a buffer of bounded size.
//
// It takes what profilers really write and encoding/json refuses or alters: inf and
// nan, a comma after the last element, and strings with control characters, invalid
// UTF-8 or quotes that were not escaped. Of a value that is skipped it checks only
// that strings and brackets close.
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

// The limits. MaxString is in bytes as the file has them, and holds for numbers too.
const (
	MaxString = 1 << 20
	maxDepth  = 256
)

// ErrSyntax is wrapped by the error for what is not JSON.
var ErrSyntax = errors.New("invalid JSON")

// Scanner is at a value, which one call of its methods consumes. After the first
// error they all return zero values.
type Scanner struct {
	r       io.Reader
	buf     []byte
	pos     int
	offset  int64 // of buf in the input
	readErr error // what follows buf
	err     error
	depth   int
	// place is that of the value at pos.
	place place

	key, unescaped []byte
}

// New returns a Scanner at the first value of r.
func New(r io.Reader) *Scanner { return &Scanner{r: r, buf: make([]byte, 0, 64<<10)} }

// Reset is New for one of many small inputs, and keeps the buffer.
func (s *Scanner) Reset(r io.Reader) {
	if cap(s.buf) == 0 {
		*s = *New(r)
		return
	}
	*s = Scanner{r: r, buf: s.buf[:0]}
}

// Err returns the first error. It wraps io.ErrUnexpectedEOF where the input was cut.
func (s *Scanner) Err() error { return s.err }

func (s *Scanner) position() int64 { return s.offset + int64(s.pos) }

// Fail stops the Scanner with err and the current offset, unless it has stopped.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err = fmt.Errorf("at byte %d: %w", s.position(), err)
		s.buf, s.pos = nil, 0
	}
}

// read moves the bytes from pos on to the front and adds to them, if it can.
func (s *Scanner) read() bool {
	if s.err != nil {
		return false
	}
	kept := s.buf[s.pos:]
	if len(kept) > MaxString+1 {
		s.tooLong()
		return false
	}
	if len(kept) > cap(s.buf)/2 {
		s.buf = make([]byte, 0, 2*cap(s.buf))
	}
	s.buf = append(s.buf[:0], kept...)
	s.offset += int64(s.pos)
	s.pos = 0
	for s.readErr == nil && len(s.buf) == len(kept) {
		var n int
		n, s.readErr = s.r.Read(s.buf[len(kept):cap(s.buf)])
		s.buf = s.buf[:len(kept)+n]
	}
	return len(s.buf) > len(kept)
}

// more is like read, for a place at which the input may not end.
func (s *Scanner) more() bool {
	if s.read() {
		return true
	}
	s.pos = len(s.buf)
	if s.readErr == io.EOF {
		s.Fail(io.ErrUnexpectedEOF)
	} else {
		s.Fail(s.readErr)
	}
	return false
}

func (s *Scanner) tooLong() {
	s.Fail(fmt.Errorf("a string or number is longer than the limit of %d bytes", MaxString))
}

func (s *Scanner) unexpected(c byte, wanted string) {
	s.Fail(fmt.Errorf("%w: found %q and expected %s", ErrSyntax, c, wanted))
}

// Peek returns the first byte of the value without consuming it, or 0 after an error.
func (s *Scanner) Peek() byte {
	for {
		buf := s.buf
		for i := s.pos; i < len(buf); i++ {
			if c := buf[i]; c > ' ' || !isSpace(c) {
				s.pos = i
				return c
			}
		}
		s.pos = len(buf)
		if !s.more() {
			return 0
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// End fails unless only white space is left.
func (s *Scanner) End() {
	for s.pos < len(s.buf) || s.read() {
		if c := s.buf[s.pos]; !isSpace(c) {
			s.unexpected(c, "the end of the file")
			return
		}
		s.pos++
	}
	if s.readErr != io.EOF {
		s.Fail(s.readErr)
	}
}

// descend consumes an opening bracket.
func (s *Scanner) descend() {
	s.pos++
	s.place = anywhere
	s.depth++
	if s.depth > maxDepth {
		s.Fail(fmt.Errorf("values are nested deeper than the limit of %d", maxDepth))
	}
}

// enter consumes the opening bracket, or else the whole value, and reports whether
// an element follows.
func (s *Scanner) enter(opening, closing byte) bool {
	if s.Peek() != opening {
		s.Skip()
		return false
	}
	s.descend()
	if s.Peek() == closing {
		return s.next(closing)
	}
	return s.err == nil
}

// next consumes what follows an element, and reports whether another follows.
func (s *Scanner) next(closing byte) bool {
	s.place = anywhere
	switch c := s.Peek(); c {
	case ',':
		s.pos++
		if s.Peek() != closing {
			return true
		}
		fallthrough // The last element has a comma too.
	case closing:
		s.pos++
		s.depth--
	default:
		s.unexpected(c, "a comma or "+string(closing))
	}
	return false
}

// member consumes a key and its colon.
func (s *Scanner) member() bool {
	if c := s.Peek(); c != '"' {
		s.unexpected(c, "a key")
		return false
	}
	s.key = append(s.key[:0], s.quoted()...)
	if c := s.Peek(); c != ':' {
		s.unexpected(c, "a colon")
		return false
	}
	s.pos++
	s.place = afterKey
	return true
}

// Object yields each key, valid until the next one at any depth. A value that the loop's body
// leaves alone is skipped, but one that it has peeked at it must consume. A break skips all the
// rest. What is no object has no keys.
func (s *Scanner) Object() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.enter('{', '}'); more && s.member(); more = s.next('}') {
			value := s.position()
			if !yield(s.key) {
				s.leave()
				return
			}
			if s.position() == value {
				s.Skip()
			}
		}
	}
}

// Array yields each index. The loop's body must consume the element, or break, which skips all the rest.
func (s *Scanner) Array() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, more := 0, s.enter('[', ']'); more; i, more = i+1, s.next(']') {
			if !yield(i) {
				s.leave()
				return
			}
		}
	}
}

// Member yields once, at the value of an object's key, and skips the other values.
func (s *Scanner) Member(name string) func(func() bool) {
	return func(yield func() bool) {
		for key := range s.Object() {
			if string(key) == name && !yield() {
				return
			}
		}
	}
}

// Skip consumes any value.
func (s *Scanner) Skip() {
	switch s.Peek() {
	case '{', '[':
		s.descend()
		s.leave()
	case '"':
		s.raw()
	default:
		s.word()
	}
}

var structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}

// leave consumes the rest of the innermost open object or array.
func (s *Scanner) leave() {
	for outer := s.depth - 1; s.depth > outer; {
		buf, i := s.buf, s.pos
		for i < len(buf) && !structural[buf[i]] {
			i++
		}
		s.notePlace(buf[s.pos:i])
		s.pos = i
		if i == len(buf) {
			if !s.more() {
				return
			}
			continue
		}
		switch buf[i] {
		case '"':
			s.raw()
		case '{', '[':
			s.descend()
		default:
			s.pos++
			s.depth--
		}
	}
}

// notePlace goes by the last of some bytes that are skipped, other than white space.
func (s *Scanner) notePlace(skipped []byte) {
	for _, c := range slices.Backward(skipped) {
		if c == ':' {
			s.place = afterKey
			return
		}
		if !isSpace(c) {
			s.place = anywhere
			return
		}
	}
}

// raw consumes a string and returns what is between its quotes.
func (s *Scanner) raw() []byte {
	for searched := 1; ; {
		rest := s.buf[s.pos:]
		i := bytes.IndexByte(rest[searched:], '"')
		if i < 0 {
			searched = len(rest)
			if !s.more() {
				return nil
			}
			continue
		}
		end, slashes := searched+i, 0
		for rest[end-1-slashes] == '\\' {
			slashes++
		}
		searched = end + 1
		if slashes%2 == 1 {
			continue
		}
		if end-1 > MaxString {
			s.tooLong()
			return nil
		}
		return s.takeString(end)
	}
}

// takeString consumes a string whose first quote that is not escaped is at an offset from pos.
func (s *Scanner) takeString(end int) []byte {
	rest := s.buf[s.pos:]
	isKey := s.place == anywhere && end+1 < len(rest) && rest[end+1] == ':' // as most strings are
	if !isKey && !canFollow(s.following(end), s.place) {
		end = s.findEnd(end)
		if end == 0 {
			return nil
		}
	}
	text := s.buf[s.pos+1 : s.pos+end]
	s.pos += end + 1
	return text
}

var inWord = func() (table [256]bool) {
	for _, c := range "0123456789+-.abcdefghijklmnopqrstuvwxyzEIN" {
		table[c] = true
	}
	return table
}()

// word consumes a number or a word such as null.
func (s *Scanner) word() []byte {
	for n := 0; ; {
		rest := s.buf[s.pos:]
		for n < len(rest) && inWord[rest[n]] {
			n++
		}
		switch {
		case n == len(rest):
			if !s.more() {
				return nil
			}
		case n == 0:
			s.unexpected(rest[0], "a value")
			return nil
		default:
			s.pos += n
			return rest[:n]
		}
	}
}
