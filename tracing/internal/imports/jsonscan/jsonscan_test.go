package jsonscan

import (
	"encoding/json"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// value reads what encoding/json does, but for words, which become their spelling.
func value(s *Scanner) any {
	switch s.Peek() {
	case '{':
		object := map[string]any{}
		for key := range s.Object() {
			name := string(key)
			object[name] = value(s)
		}
		return object
	case '[':
		array := []any{}
		for range s.Array() {
			array = append(array, value(s))
		}
		return array
	case '"':
		return string(s.Text())
	}
	return json.RawMessage(append([]byte(nil), s.Text()...))
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	f.Add(`{"a\n": [1.5e3, -2, true, null, {}, []], "b": "\ud83d\ude00 \ud800 \u00e9 \\\" ]}\\"}`)
	f.Fuzz(func(t *testing.T, text string) {
		text = "[" + text + "]"
		var want, got any
		s, skipping := New(iotest.OneByteReader(strings.NewReader(text))), New(strings.NewReader(text))
		read := value(s)
		s.End()
		skipping.Skip()
		skipping.End()
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) || len(text) > 2*maxDepth {
			return
		}
		require.NoError(t, s.Err())
		require.NoError(t, skipping.Err())
		again, err := json.Marshal(read)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(again, &got))
		require.Equal(t, want, got)
	})
}

func FuzzDecimalIsExact(f *testing.F) {
	for _, seed := range []string{"6520488433299.504", "1.0005", "0.0004", "1.6e15", "25E-4", "18446744073709551.615",
		"18446744073709551.6155", "-1"} {
		f.Add(seed)
	}
	number := regexp.MustCompile(`^\d+(\.\d+)?([eE][+-]?\d\d?)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := Decimal([]byte(text), 3)
		if !number.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		want, _ := new(big.Int).SetString(exact.Mul(exact, big.NewRat(1000, 1)).FloatString(0), 10)
		require.Equal(t, want.IsUint64(), ok)
		require.True(t, !ok || got == want.Uint64(), "got %d, want %s", got, want)
	})
}
