//go:build cupti && linux && cgo

package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/profiler"
)

const (
	layers   = 4
	width    = 1 << 14 // float32s in a hidden state
	threads  = 256
	sessions = 4
)

// model imitates a transformer. The kernel spin takes the place of its matrix products.
type model struct {
	gpu                           *device
	saxpy, scale, spin, increment kernel
	weights                       uint64
	prompt                        []float32
	idle                          chan *session
}

// session is the stream and the memory that one request at a time uses.
type session struct {
	*model
	stream           stream
	hidden, position uint64
	step             graph // decodes one token
}

func loadModel(ctx context.Context) (*model, error) {
	gpu, err := openDevice()
	if err != nil {
		return nil, err
	}
	unbind := gpu.bind()
	defer unbind()
	m := &model{
		gpu:       gpu,
		saxpy:     gpu.kernel("saxpy"),
		scale:     gpu.kernel(scaleSymbol),
		spin:      gpu.kernel("spin"),
		increment: gpu.kernel("increment"),
		weights:   gpu.alloc(4 * width),
		prompt:    slices.Repeat([]float32{2}, width),
		idle:      make(chan *session, sessions),
	}
	gpu.upload(m.weights, slices.Repeat([]float32{1}, width))
	for range sessions {
		s := &session{model: m, stream: gpu.newStream(), hidden: gpu.alloc(4 * width), position: gpu.alloc(4)}
		s.step = gpu.capture(s.stream, func() {
			s.forward(ctx, 1)
			profiler.Do(ctx, "sample", func(context.Context) { gpu.launch(s.stream, m.increment, 1, 1, s.position) })
		})
		m.idle <- s
	}
	return m, gpu.takeError()
}

func (m *model) generate(ctx context.Context, tokens int) (float32, error) {
	return m.withSession(ctx, "generate", func(ctx context.Context, s *session) {
		s.prefill(ctx, 64)
		s.decode(ctx, tokens)
	})
}

func (m *model) embed(ctx context.Context, tokens int) (float32, error) {
	return m.withSession(ctx, "embed", func(ctx context.Context, s *session) { s.prefill(ctx, tokens) })
}

// withSession copies the prompt in, runs work and copies the result out.
func (m *model) withSession(ctx context.Context, region string, work func(context.Context, *session)) (float32, error) {
	var s *session
	select {
	case s = <-m.idle:
		defer func() { m.idle <- s }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	unbind := m.gpu.bind() // CUDA needs the goroutine to stay on one thread, though the profiler does not
	defer unbind()
	result := make([]float32, width)
	profiler.Do(ctx, region, func(ctx context.Context) {
		m.gpu.upload(s.hidden, m.prompt)
		m.gpu.zero(s.stream, s.position, 4)
		work(ctx, s)
		m.gpu.synchronize(s.stream)
		m.gpu.download(result, s.hidden)
	})
	return result[0], m.gpu.takeError()
}

func (s *session) prefill(ctx context.Context, tokens int) {
	profiler.Do(ctx, "prefill", func(ctx context.Context) { s.forward(ctx, tokens) })
}

func (s *session) decode(ctx context.Context, tokens int) {
	profiler.Do(ctx, "decode", func(context.Context) {
		for range tokens {
			s.gpu.replay(s.stream, s.step)
			s.gpu.synchronize(s.stream) // a real server would send the token now
		}
	})
}

func (s *session) forward(ctx context.Context, tokens int) {
	for layer := range layers {
		profiler.Do(ctx, fmt.Sprint("layer", layer), func(context.Context) {
			s.attention(tokens)
			s.feedForward(tokens)
		})
	}
}

func (s *session) attention(tokens int) {
	s.multiply(6*time.Microsecond + time.Duration(tokens*tokens)*25*time.Nanosecond)
	s.gpu.launch(s.stream, s.saxpy, width/threads, threads, width, uint64(math.Float32bits(1)), s.weights, s.hidden)
}

func (s *session) feedForward(tokens int) {
	s.multiply(10*time.Microsecond + time.Duration(tokens)*2*time.Microsecond)
	s.gpu.launch(s.stream, s.scale, width/threads, threads, width, uint64(math.Float32bits(0.5)), s.hidden)
}

func (s *session) multiply(d time.Duration) { s.gpu.launch(s.stream, s.spin, 1, 1, uint64(d)) }
