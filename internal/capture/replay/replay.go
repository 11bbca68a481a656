// Package replay saves a recording's spool and decodes it again later, on any
// machine. That gives tests and the demo a real vendor's bytes without a GPU.
package replay

import (
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/tracing"
)

// Saved spools are small samples.
const maxSpool = 256 << 20

// Pack gives raw records the form in which they are saved: one zstd frame.
func Pack(records []byte) ([]byte, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(records, nil), encoder.Close()
}

// Unpack returns the raw records of a saved spool.
func Unpack(saved []byte) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxSpool))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	records, err := decoder.DecodeAll(saved, nil)
	if err != nil {
		return nil, fmt.Errorf("replay: not a saved spool: %w", err)
	}
	return records, nil
}

// Trace decodes a spool with the decoder of the backend that wrote it, and writes
// its trace to w. It loads no library.
func Trace(w io.Writer, newDecoder func() capture.Decoder, saved []byte) (tracing.Stats, error) {
	records, err := Unpack(saved)
	if err != nil {
		return tracing.Stats{}, err
	}
	return session.Convert(w, newDecoder, records)
}
