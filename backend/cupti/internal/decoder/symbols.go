package decoder

import "github.com/gpuprof/gpuprof/backend/cupti/internal/wire"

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
