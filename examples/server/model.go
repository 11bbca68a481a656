//go:build cupti && linux && cgo

package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/profiler"
)

const (
	layers   = 4
	width    = 1 << 14 // float32s in a hidden state
	threads  = 256
	sessions = 4
)

// model stands for a transformer. The kernel spin plays its matrix products.
type model struct {
	gpu                           *cuda.Device
	saxpy, scale, spin, increment cuda.Kernel
	weights                       uint64
	prompt                        []float32
	idle                          chan *session
}

// session is what one request at a time has to itself.
type session struct {
	*model
	stream           *cuda.Stream
	hidden, position uint64
	step             cuda.Graph // decodes one token
}

func loadModel(ctx context.Context) (*model, error) {
	gpu, err := cuda.Open()
	if err != nil {
		return nil, err
	}
	defer gpu.Bind()()
	code := gpu.LoadModule()
	m := &model{
		gpu: gpu, weights: gpu.Alloc(4 * width), prompt: slices.Repeat([]float32{2}, width),
		idle:  make(chan *session, sessions),
		saxpy: code.Kernel("saxpy"), scale: code.Kernel(cuda.Scale), spin: code.Kernel("spin"),
		increment: code.Kernel("increment"),
	}
	cuda.Upload(gpu, m.weights, slices.Repeat([]float32{1}, width))
	for range sessions {
		s := &session{model: m, stream: gpu.NewStream(), hidden: gpu.Alloc(4 * width), position: gpu.Alloc(4)}
		s.step = s.stream.Capture(func() {
			s.forward(ctx, 1)
			profiler.Do(ctx, "sample", func(context.Context) { s.stream.Launch(m.increment, 1, 1, s.position) })
		})
		m.idle <- s
	}
	return m, gpu.Err()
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
	defer m.gpu.Bind()() // CUDA's context belongs to a thread; the profiler needs no such tie
	result := make([]float32, width)
	profiler.Do(ctx, region, func(ctx context.Context) {
		cuda.Upload(m.gpu, s.hidden, m.prompt)
		s.stream.Zero(s.position, 4)
		work(ctx, s)
		s.stream.Synchronize()
		cuda.Download(m.gpu, result, s.hidden)
	})
	return result[0], m.gpu.Err()
}

func (s *session) prefill(ctx context.Context, tokens int) {
	profiler.Do(ctx, "prefill", func(ctx context.Context) { s.forward(ctx, tokens) })
}

func (s *session) decode(ctx context.Context, tokens int) {
	profiler.Do(ctx, "decode", func(context.Context) {
		for range tokens {
			s.stream.Replay(s.step)
			s.stream.Synchronize() // a real server would send the token now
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
	s.stream.Launch(s.saxpy, width/threads, threads, width, uint64(math.Float32bits(1)), s.weights, s.hidden)
}

func (s *session) feedForward(tokens int) {
	s.multiply(10*time.Microsecond + time.Duration(tokens)*2*time.Microsecond)
	s.stream.Launch(s.scale, width/threads, threads, width, uint64(math.Float32bits(0.5)), s.hidden)
}

func (s *session) multiply(d time.Duration) { s.stream.Launch(s.spin, 1, 1, uint64(d)) }
