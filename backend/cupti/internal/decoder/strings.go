package decoder

import (
	"fmt"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
)

// stringSlots is the number of strings that the decoder must remember.
const stringSlots = 1 + wire.PlanStrings*wire.StringSlots

// stringTable holds the text of the slots that records name in place of
// pointers. Slot zero is the null pointer.
type stringTable struct {
	slots []string
	texts decoding.Texts // for when two names keep taking a slot from each other
}

func (t *stringTable) define(slot uint32, text []byte) error {
	if slot == 0 || slot >= stringSlots {
		return fmt.Errorf("there is no string slot %d", slot)
	}
	if t.slots == nil {
		t.slots = make([]string, stringSlots)
	}
	t.slots[slot] = t.texts.Intern(text)
	return nil
}

func (t *stringTable) get(slot uint64) string {
	if slot >= uint64(len(t.slots)) {
		return ""
	}
	return t.slots[slot]
}
