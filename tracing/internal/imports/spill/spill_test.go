package spill

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// There are so many runs that they begin with small buffers, and only some get large ones.
func TestManyRunsComeBackInOrder(t *testing.T) {
	const records = 40*runRecords + 7
	random := rand.New(rand.NewPCG(1, 2))
	var s Sorter
	record := make([]byte, maxRecord)
	for i := range uint64(records) {
		key := random.Uint64N(1000)
		binary.BigEndian.PutUint64(record, key<<32|i)
		size := 8
		if i%100 == 0 {
			size = maxRecord
		}
		s.Add(Key{key}, record[:size])
	}
	s.Sort()

	var count int
	var last uint64
	for b, ok := s.Next(); ok; b, ok = s.Next() {
		order := binary.BigEndian.Uint64(b)
		if count > 0 && order <= last || (len(b) == maxRecord) != (uint32(order)%100 == 0) {
			t.Fatalf("record %x of %d bytes follows %x", order, len(b), last)
		}
		count, last = count+1, order
	}
	require.NoError(t, s.Err())
	require.Equal(t, records, count)
}
