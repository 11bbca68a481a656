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
	if len(data) < frameSize {
		return Record{}, 0, fmt.Errorf("spool: the last %d bytes are less than a record", len(data))
	}
	frame := binary.LittleEndian.Uint64(data)
	length, padded := frame&0xffffffff, paddedLength(frame)
	if length < frameSize || padded > uint64(len(data)) {
		return Record{}, 0, fmt.Errorf("spool: a record claims %d bytes, with %d left", length, len(data))
	}
	return Record{Type: uint16(frame >> 32), Epoch: uint16(frame >> 48), Payload: data[frameSize:length]}, int(padded), nil
}

// Append frames a record as a collector would.
func Append(data []byte, r Record) []byte {
	frame := uint64(frameSize+len(r.Payload)) | uint64(r.Type)<<32 | uint64(r.Epoch)<<48
	data = append(binary.LittleEndian.AppendUint64(data, frame), r.Payload...)
	return append(data, make([]byte, -len(r.Payload)&7)...)
}

func paddedLength(frame uint64) uint64 { return (frame&0xffffffff + 7) &^ 7 }
