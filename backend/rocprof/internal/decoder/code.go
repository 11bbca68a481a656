package decoder

import (
	"errors"

	"github.com/gpuprof/gpuprof/backend/internal/codelines"
	"github.com/gpuprof/gpuprof/internal/stalls"
)

// maxCodeTables bounds the bytes of symbols and lines of one process.
const maxCodeTables = 256 << 20

const (
	noLineHere    = "the compiler gave this instruction no line"
	noLineOutside = "the instruction is outside every code object"
)

// codeTable has the symbols and lines of the code objects that have had samples.
type codeTable struct {
	objects map[uint64]codeObject
	size    int
}

type codeObject struct {
	*codelines.Object        // nil if it could not be read
	start             uint64 // what to add to a sample's offset to get an address as the symbols have them
	size              int
	noLine            string
}

func (t *codeTable) add(id, start uint64, image []byte) {
	t.forget(id)
	if len(image) == 0 {
		return
	}
	const entrySize = 256
	object, err := codelines.Read(image)
	c := codeObject{object, start, entrySize, noLineHere}
	if err == nil {
		c.size += object.Size()
		err = object.LinesErr
	}
	if errors.Is(err, codelines.ErrNoLines) {
		c.noLine = stalls.NoLineTable
	} else if err != nil {
		c.noLine = "its code object could not be read: " + err.Error()
	}
	if t.size+c.size > maxCodeTables {
		return
	}
	if t.objects == nil {
		t.objects = map[uint64]codeObject{}
	}
	t.objects[id] = c
	t.size += c.size
}

func (t *codeTable) forget(id uint64) {
	t.size -= t.objects[id].size
	delete(t.objects, id)
}

// locate also says why the place has no line, in case it has none.
func (t *codeTable) locate(id, offset uint64) (place codelines.Place, noLine string) {
	switch c, known := t.objects[id]; {
	case id == 0:
		return codelines.Place{Offset: offset}, noLineOutside
	case !known:
		return codelines.Place{Offset: offset}, stalls.NoCodeObject
	case c.Object == nil:
		return codelines.Place{Offset: offset}, c.noLine
	default:
		return c.Locate(c.start + offset), c.noLine
	}
}
