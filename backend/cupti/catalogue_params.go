//go:build cupti && linux && cgo

package cupti

import (
	"runtime"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// paramBlock is the one argument of a function of the profiler APIs, laid out as
// the loaded release expects. Naming a member that it lacks is a bug, and panics.
type paramBlock struct {
	layout abi.Layout
	words  []uint64
	pinned runtime.Pinner
}

func newParamBlock(view abi.View, cName string) *paramBlock {
	layout, _ := view.Struct(cName)
	p := &paramBlock{layout: layout, words: make([]uint64, (layout.Size+7)/8)}
	p.words[0] = uint64(layout.StructSize) // under either of its names
	return p
}

func (p *paramBlock) member(name string) (at unsafe.Pointer, f abi.Field) {
	f, ok := p.layout.Field(name)
	if !ok {
		panic("cupti: the tables have no member " + name + " in " + p.layout.Name)
	}
	return unsafe.Add(unsafe.Pointer(&p.words[0]), f.Offset), f
}

// endAt makes the library ignore what later releases added after a member.
func (p *paramBlock) endAt(name string) *paramBlock {
	_, f := p.member(name)
	return p.setNumber("structSize", uint64(f.Offset+f.Size))
}

func (p *paramBlock) setNumber(name string, value uint64) *paramBlock {
	if at, f := p.member(name); f.Size == 4 {
		*(*uint32)(at) = uint32(value)
	} else {
		*(*uint64)(at) = value
	}
	return p
}

// address keeps Go's memory in place until the call has returned.
func (p *paramBlock) address(memory unsafe.Pointer) uint64 {
	p.pinned.Pin(memory)
	return uint64(uintptr(memory))
}

func (p *paramBlock) addressOfText(text string) uint64 {
	return p.address(unsafe.Pointer(&append([]byte(text), 0)[0]))
}

func (p *paramBlock) setBytes(name string, data []byte) *paramBlock {
	return p.setNumber(name, p.address(unsafe.Pointer(unsafe.SliceData(data))))
}

func (p *paramBlock) setText(name, text string) *paramBlock {
	return p.setNumber(name, p.addressOfText(text))
}

func (p *paramBlock) setTexts(name, count string, texts []string) *paramBlock {
	addresses := make([]uint64, len(texts))
	for i, text := range texts {
		addresses[i] = p.addressOfText(text)
	}
	return p.setNumber(name, p.address(unsafe.Pointer(unsafe.SliceData(addresses)))).setNumber(count,
		uint64(len(texts)))
}

func (p *paramBlock) pass(function func(unsafe.Pointer) Result) Result {
	defer p.pinned.Unpin()
	return function(unsafe.Pointer(&p.words[0]))
}

func (p *paramBlock) number(name string) uint64 {
	at, f := p.member(name)
	if f.Size == 4 {
		return uint64(*(*uint32)(at))
	}
	return *(*uint64)(at)
}

func (p *paramBlock) text(name string) string { return textAt(p.number(name)) }

// texts copies an array of strings that the library owns.
func (p *paramBlock) texts(name, count string) (texts []string) {
	at, _ := p.member(name)
	if first := *(**uint64)(at); first != nil {
		for _, address := range unsafe.Slice(first, p.number(count)) {
			texts = append(texts, textAt(address))
		}
	}
	return texts
}

func textAt(address uint64) string {
	if address == 0 {
		return ""
	}
	return loader.String(uintptr(address))
}
