package heap

import "unsafe"

const (
	// A block takes about blockBytes, and each of its labels labelBytes and its text.
	blockBytes, labelBytes = 200, 32
	// A value of longValue bytes or more counts once, however many blocks share its memory. Such are the
	// lists of a batch's requests.
	longValue = 256
)

// cost estimates the memory that a table's blocks keep alive.
type cost struct {
	bytes int
	// users counts the blocks that have each long value.
	users map[textID]int
}

// textID is the same only for strings that share their memory.
type textID struct {
	data *byte
	size int
}

// count adds a block if sign is 1, and takes it out if that is -1.
func (c *cost) count(b *Block, sign int) {
	c.bytes += sign * blockBytes
	if b.Origin == nil {
		return
	}
	for _, l := range b.Origin.Labels {
		c.bytes += sign * (labelBytes + len(l.Key))
		if len(l.Value) < longValue {
			c.bytes += sign * len(l.Value)
		} else {
			c.countLong(l.Value, sign)
		}
	}
}

func (c *cost) countLong(value string, sign int) {
	if c.users == nil {
		c.users = map[textID]int{}
	}
	id := textID{unsafe.StringData(value), len(value)}
	if c.users[id] == 0 {
		c.bytes += len(value)
	}
	c.users[id] += sign
	if c.users[id] == 0 {
		c.bytes -= len(value)
		delete(c.users, id)
	}
}
