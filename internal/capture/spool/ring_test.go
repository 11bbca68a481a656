package spool

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestFramesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Record{
			rapid.Uint16().Draw(t, "type"), rapid.Uint16().Draw(t, "epoch"),
			rapid.SliceOf(rapid.Byte()).Draw(t, "payload"),
		}
		data := Append(nil, want)
		got, size, err := Next(append(data, "the next record"...))
		require.NoError(t, err)
		assert.Equal(t, len(data), size)
		assert.Zero(t, size%8)
		assert.True(t, got.Type == want.Type && got.Epoch == want.Epoch && bytes.Equal(got.Payload, want.Payload))
		_, _, err = Next(data[:len(data)-1])
		assert.Error(t, err)
	})
}

func TestPeekStopsAtAnUncommittedRecordAndAtTheEnd(t *testing.T) {
	r := Over(make([]byte, dataOffset+64))
	first, second := Append(nil, Record{Type: 1, Payload: []byte("first")}), Append(nil,
		Record{Type: 2, Payload: make([]byte, 24)})
	copy(r.data, first)
	copy(r.data[32:], second) // 16 bytes between them are reserved
	word(r.memory, headOffset).Store(64)
	require.Equal(t, first, r.Peek())
	r.Release(len(first))
	assert.Empty(t, r.Peek())
	assert.Equal(t, 48, r.Backlog())

	copy(r.data[16:], first)
	copy(r.data, first) // a writer has wrapped
	word(r.memory, headOffset).Store(80)
	assert.Equal(t, append(first, second...), r.Peek())
	r.Discard()
	assert.Zero(t, r.Backlog())
	assert.Equal(t, make([]byte, 64), r.data)
}

func TestSkipPending(t *testing.T) {
	pending, whole := Append(nil, Record{Type: typePending, Payload: []byte("half")}), Append(nil,
		Record{Type: 1, Payload: []byte("whole")})
	r := Over(make([]byte, Size(64)))
	assert.False(t, r.SkipPending(), "the ring is empty")

	word(r.memory, headOffset).Store(uint64(copy(r.data, append(pending, whole...))))
	require.Empty(t, r.Peek())
	assert.True(t, r.SkipPending())
	assert.False(t, r.SkipPending(), "the next record is committed")
	assert.Equal(t, whole, r.Peek())
}

func TestSkipPendingAdvancesWithinTheRingWhateverTheLength(t *testing.T) {
	for length, skipped := range map[uint64]uint64{0: frameSize, 9: 16, 0xffffffff: 48} {
		r := Over(make([]byte, Size(64)))
		r.Release(16)
		word(r.data, 16).Store(typePending<<32 | length)
		assert.True(t, r.SkipPending())
		assert.Equal(t, 16+skipped, r.tail, "a length of %d", length)
	}
}
