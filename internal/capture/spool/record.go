// Package spool carries records from a collector, which is C running on the
// profiled program's threads, to a decoder in Go.
//
// A record is an 8-byte frame and a payload, padded to a multiple of 8. The
// frame holds, in little-endian order, the length of frame and payload (32
// bits), a type that the backend defines (16) and the recording's epoch (16).
// A saved spool is records one after another.
package spool

import (
	"encoding/binary"
	"fmt"
)

const frameSize = 8

// Record is one entry of a spool. Type zero is padding.
type Record struct {
	Type, Epoch uint16
	Payload     []byte
}

// Next splits the first record off data and returns its padded length.
func Next(data []byte) (Record, int, error) {
	r, size := Split(data)
	switch {
	case size > 0:
		return r, size, nil
	case len(data) < frameSize:
		return r, 0, fmt.Errorf("spool: the last %d bytes are less than a record", len(data))
	}
	return r, 0, fmt.Errorf("spool: a record claims %d bytes, with %d left",
		binary.LittleEndian.Uint32(data), len(data))
}

// Split is Next with a length of zero in place of the error, and small enough to
// be inlined.
func Split(data []byte) (r Record, size int) {
	if len(data) >= frameSize {
		frame := binary.LittleEndian.Uint64(data)
		if length := frame & 0xffffffff; length >= frameSize && (length+7)&^7 <= uint64(len(data)) {
			return Record{uint16(frame >> 32), uint16(frame >> 48), data[frameSize:length]}, int(length+7) &^ 7
		}
	}
	return
}

// Append frames a record as a collector would.
func Append(data []byte, r Record) []byte {
	frame := uint64(frameSize+len(r.Payload)) | uint64(r.Type)<<32 | uint64(r.Epoch)<<48
	data = append(binary.LittleEndian.AppendUint64(data, frame), r.Payload...)
	return append(data, make([]byte, -len(r.Payload)&7)...)
}

func paddedLength(frame uint64) uint64 { return (frame&0xffffffff + 7) &^ 7 }
