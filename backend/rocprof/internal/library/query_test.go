//go:build rocm && linux && cgo

package library

import (
	"encoding/binary"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

func TestAnyAnswerOfAGuestCanBeRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := &Library{
			SDK:     loader.Foreign("sdk", 0),
			Getenv:  os.Getenv,
			Version: rapid.SampledFrom([]uint32{600, 10000, 1<<32 - 1}).Draw(t, "version"),
		}
		l.Ask = func(wire.Query) (answer []byte, err error) {
			for range rapid.IntRange(0, 3).Draw(t, "entries") {
				fields := make([]byte, rapid.IntRange(0, 400).Draw(t, "size"))
				for i := 0; i < len(fields); i += 4 {
					fields[i] = byte(rocprof.AgentTypeGPU)
				}
				answer = binary.LittleEndian.AppendUint64(answer, rapid.Uint64().Draw(t, "id"))
				answer = append(binary.LittleEndian.AppendUint64(answer, uint64(len(fields))), fields...)
			}
			return append(answer, rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "rest")...), nil
		}
		if err := l.Survey(1, func() error { return nil }); err == nil {
			_, _ = l.HardwareCounters(GPU{}) // an error is as good as an answer
		}
	})
}
