//go:build (cupti || rocm) && linux && cgo

package run

import (
	"io"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

type losslessDecoder struct{ capture.Decoder }

func (losslessDecoder) Stats() tracing.Stats { return tracing.Stats{} }

func (losslessDecoder) Header() (tracing.Header, bool) { return tracing.Header{}, true }

func TestDamagedTimeMakesNoOtherProcessLate(t *testing.T) {
	m := session.NewMerger(io.Discard, tracing.Header{})
	send := func(source *session.Source, at, watermark int64) {
		mark := tracing.Event{Domain: tracing.Marker, Operation: tracing.Mark, Start: at, End: at}
		g := guest{source: source}
		g.Send(&tracing.Batch{Events: []tracing.Event{mark}, Watermark: watermark}, losslessDecoder{})
		source.Close()
	}
	damaged, sound := m.NewSource("damaged"), m.NewSource("sound")
	send(damaged, spool.Now(), math.MaxInt64)
	send(sound, spool.Now(), 0)
	stats, err := m.Close(time.Minute, nil, time.Now().Add(time.Minute))
	require.NoError(t, err)
	assert.Zero(t, stats.Lost.Late)
}
