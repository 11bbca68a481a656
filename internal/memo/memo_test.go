package memo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheVerySameSliceIsFound(t *testing.T) {
	var c Cache[byte, int]
	data := make([]byte, 100_000)
	for i := range data {
		c.Put(data[i:], i)
		got, ok := c.Get(data[i:])
		require.True(t, ok && got == i)
	}
	_, ok := c.Get(data)
	assert.False(t, ok, "the oldest is forgotten")
	c.Put(data, 7)
	_, ok = c.Get(data[:5])
	assert.False(t, ok, "a prefix is another slice")
	c.Clear()
	_, ok = c.Get(data)
	assert.False(t, ok)
	_, ok = c.Get(nil)
	assert.True(t, ok)
}
