package cupti

import "fmt"

// knownBytes bounds the text that is kept to be used again.
const knownBytes = 2 << 20

// stringTable holds the text of the slots that records name in place of
// pointers. Slot zero is the null pointer.
type stringTable struct {
	slots []string
	// known spares an allocation when two names keep taking a slot from each other.
	known map[string]string
	size  int
}

func (t *stringTable) define(slot uint32, text []byte) error {
	if slot == 0 || slot >= stringSlots {
		return fmt.Errorf("there is no string slot %d", slot)
	}
	if t.slots == nil {
		t.slots, t.known = make([]string, stringSlots), map[string]string{}
	}
	s, ok := t.known[string(text)]
	if !ok {
		const entrySize = 64
		if t.size += entrySize + len(text); t.size > knownBytes {
			clear(t.known)
			t.size = 0
		}
		s = string(text)
		t.known[s] = s
	}
	t.slots[slot] = s
	return nil
}

func (t *stringTable) get(slot uint64) string {
	if slot >= uint64(len(t.slots)) {
		return ""
	}
	return t.slots[slot]
}
