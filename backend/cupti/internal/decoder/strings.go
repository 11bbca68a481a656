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

type symbol struct {
	hash uint64
	text string
}

// symbolTable holds the kernels' names that their launches gave. They take the place of the names
// in CUPTI's records, which can be those of a module that has been unloaded.
type symbolTable struct {
	// Each slot has its last two symbols, as two threads can fill it at once.
	slots    *[wire.SymbolSlots][2]symbol
	launches *[launchSlots]namedLaunch
}

type namedLaunch struct {
	correlation uint32
	text        string
}

func (t *symbolTable) note(p []byte) {
	if t.slots == nil {
		t.slots, t.launches = new([wire.SymbolSlots][2]symbol), new([launchSlots]namedLaunch)
	}
	head, text := wire.Split[wire.Symbol](p)
	hash, correlation := head.Hash, head.Correlation
	slot := &t.slots[hash%wire.SymbolSlots]
	if slot[0].hash != hash {
		slot[0], slot[1] = slot[1], slot[0]
	}
	if slot[0].hash != hash {
		if len(text) == 0 {
			return
		}
		slot[0] = symbol{hash, string(text)}
	}
	t.launches[correlation%launchSlots] = namedLaunch{correlation, slot[0].text}
}

func (t *symbolTable) of(correlation uint32) (text string, named bool) {
	if t.launches == nil {
		return "", false
	}
	l := &t.launches[correlation%launchSlots]
	return l.text, l.correlation == correlation && l.text != ""
}
