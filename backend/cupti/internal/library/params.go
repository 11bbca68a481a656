package library

import (
	"math"
	"runtime"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// Params is the one argument of a function of the profiler APIs, laid out as
// the loaded release expects. Naming a member that it lacks is a bug, and panics.
type Params struct {
	cupti  *loader.Library
	layout abi.Layout
	words  []uint64
	pinned runtime.Pinner
}

// Params returns a zeroed struct of that C name, with its size set.
func (l *Library) Params(cName string) *Params {
	layout, _ := l.View.Struct(cName)
	p := &Params{cupti: l.CUPTI, layout: layout, words: make([]uint64, (layout.Size+7)/8)}
	p.words[0] = uint64(layout.StructSize) // the first member is the size, whatever its name
	return p
}

func (p *Params) member(name string) (at unsafe.Pointer, f abi.Field) {
	f, ok := p.layout.Field(name)
	if !ok {
		panic("cupti: the tables have no member " + name + " in " + p.layout.Name)
	}
	return unsafe.Add(unsafe.Pointer(&p.words[0]), f.Offset), f
}

// EndAt makes the library ignore what later releases added after a member.
func (p *Params) EndAt(name string) *Params {
	_, f := p.member(name)
	return p.SetNumber("structSize", uint64(f.Offset+f.Size))
}

// SetNumber sets a member of 4 or 8 bytes. Like the other setters, it returns p.
func (p *Params) SetNumber(name string, value uint64) *Params {
	if at, f := p.member(name); f.Size == 4 {
		*(*uint32)(at) = uint32(value)
	} else {
		*(*uint64)(at) = value
	}
	return p
}

// Address returns the address of Go's memory, which it keeps in place until the call has returned.
func (p *Params) Address(memory unsafe.Pointer) uint64 {
	p.pinned.Pin(memory)
	return uint64(uintptr(memory))
}

func (p *Params) addressOfText(text string) uint64 {
	return p.Address(unsafe.Pointer(&append([]byte(text), 0)[0]))
}

// SetBytes points a member at data.
func (p *Params) SetBytes(name string, data []byte) *Params {
	return p.SetNumber(name, p.Address(unsafe.Pointer(unsafe.SliceData(data))))
}

// SetText points a member at a C string.
func (p *Params) SetText(name, text string) *Params {
	return p.SetNumber(name, p.addressOfText(text))
}

// SetTexts points a member at an array of C strings, and sets the member count to its length.
func (p *Params) SetTexts(name, count string, texts []string) *Params {
	addresses := make([]uint64, len(texts))
	for i, text := range texts {
		addresses[i] = p.addressOfText(text)
	}
	p.SetNumber(count, uint64(len(texts)))
	return p.SetNumber(name, p.Address(unsafe.Pointer(unsafe.SliceData(addresses))))
}

// Call passes p to a function of CUPTI, and returns its CUptiResult, or Missing.
func (p *Params) Call(function string) uint32 {
	defer p.pinned.Unpin()
	proc := p.cupti.Proc(function)
	if proc == 0 {
		return Missing
	}
	return uint32(proc.Call(uintptr(unsafe.Pointer(&p.words[0]))))
}

// Missing is the result of a function that the library lacks. No release gives the number a meaning.
const Missing = math.MaxUint32

// Number reads a member of 4 or 8 bytes.
func (p *Params) Number(name string) uint64 {
	at, f := p.member(name)
	if f.Size == 4 {
		return uint64(*(*uint32)(at))
	}
	return *(*uint64)(at)
}

// Text copies a string that the library owns.
func (p *Params) Text(name string) string { return loader.String(uintptr(p.Number(name))) }

// Texts copies an array of strings that the library owns.
func (p *Params) Texts(name, count string) (texts []string) {
	at, _ := p.member(name)
	if first := *(**uintptr)(at); first != nil {
		for _, address := range unsafe.Slice(first, p.Number(count)) {
			texts = append(texts, loader.String(address))
		}
	}
	return texts
}
