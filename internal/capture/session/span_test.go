package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASpanHasTheWorkThatWasLaunchedInIt(t *testing.T) {
	type launch struct {
		id   uint64
		time int64
	}
	for name, launches := range map[string][]launch{
		"in order":                {{1, 90}, {2, 100}, {3, 199}, {4, 200}},
		"none within":             {{1, 90}, {2, 210}},
		"none after":              {{1, 90}, {2, 110}},
		"a low id that is late":   {{2, 99}, {1, 101}, {4, 199}, {3, 201}},
		"a high id that is early": {{1, 101}, {2, 99}, {3, 201}, {4, 199}},
	} {
		s := span{from: boundary{time: 100}, until: boundary{time: 200}}
		for _, l := range launches {
			s.note(l.id, l.time)
		}
		for _, l := range launches {
			assert.Equal(t, s.has(l.time), s.hasWork(l.id, 1000), "%s: launch %d", name, l.id)
		}
	}
}

func TestWorkWithoutANotedLaunchGoesByItsStart(t *testing.T) {
	s := span{from: boundary{time: 100, lastID: 5}, until: boundary{time: 200, lastID: 5}}
	assert.False(t, s.hasWork(5, 150), "its id is older than the span")
	assert.False(t, s.hasWork(6, 99))
	assert.True(t, s.hasWork(6, 150))
	assert.False(t, s.hasWork(6, 200))
}

func TestASpanDoesNotGrowWithItsLaunches(t *testing.T) {
	for _, s := range []span{wholeRun(), {from: boundary{time: 100}, until: boundary{time: never}}} {
		for i := range uint64(1000) {
			s.note(1+(i^1), 101+int64(i)) // each pair is out of order
		}
		assert.Empty(t, s.from.exceptions)
		assert.Empty(t, s.until.exceptions)
	}
}
