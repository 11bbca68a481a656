package session

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// waitingDecoder notes the number in each record, and waits at the first.
type waitingDecoder struct {
	scriptedDecoder
	wait    func()
	numbers []uint64
}

func (d *waitingDecoder) Decode(records []byte, _ *tracing.Batch) (int, error) {
	r, size := spool.Split(records)
	if size > 0 {
		d.numbers = append(d.numbers, binary.LittleEndian.Uint64(r.Payload))
	}
	if size > 0 && len(d.numbers) == 1 {
		d.wait()
	}
	return size, nil
}

func (*waitingDecoder) Ended() bool { return false }

type discarder struct{}

func (discarder) Send(*tracing.Batch, capture.Decoder)       {}
func (discarder) End(*tracing.Batch, capture.Decoder, error) {}

func TestRecordsAreSetAsideWhileTheDecoderWaits(t *testing.T) {
	const capacity, recordSize = 1 << 20, 1 << 18
	memory := make([]byte, spool.Size(capacity))
	ring := spool.Over(memory)
	var written []uint64
	write := func() {
		require.Less(t, ring.Backlog(), capacity, "the ring is full")
		number, payload := uint64(len(written)), make([]byte, recordSize-8)
		binary.LittleEndian.PutUint64(payload, number)
		copy(memory[spool.Size(0)+len(written)*recordSize%capacity:],
			spool.Append(nil, spool.Record{Type: 1, Payload: payload}))
		written = append(written, number)
		binary.LittleEndian.PutUint64(memory, uint64(len(written)*recordSize)) // the ring's head
	}

	d := new(waitingDecoder)
	r := NewReader(func(error) capture.Decoder { return d }, discarder{})
	r.Untrusted = true
	d.wait = func() {
		for r.SetAside(ring) {
			write()
		}
		write()
	}
	write()
	require.NoError(t, r.Drain(ring))
	require.NoError(t, r.Drain(ring))
	assert.Len(t, written, 2+mostAside/recordSize)
	assert.Equal(t, written, d.numbers)
}
