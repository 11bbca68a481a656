package gpuhttp

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/perfetto"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// serveTimeline returns an error only before it has written anything. Another
// goroutine stops the recording, since this one may be stuck on the client.
func serveTimeline(ctx context.Context, w http.ResponseWriter, p *profiler.Profiler, q query) error {
	trace := newPipe()
	q.config.Output = trace
	rec, err := p.Start(q.config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		early := sleep(ctx, q.duration)
		trace.admitAll()
		_, err := rec.Stop()
		trace.close(errors.Join(early, err))
	}()
	defer func() {
		cancel()
		<-stopped
	}()

	sendTimeline(w, trace, q.format)
	return nil
}

// sendTimeline sends a trace as it comes.
func sendTimeline(w http.ResponseWriter, trace io.Reader, format string) {
	attach(w, format)
	var err error
	if format == formatPerfetto {
		err = convert(trace, func(h tracing.Header) (exporter, error) { return perfetto.NewWriter(flusher{w}, h) })
	}
	if err == nil {
		_, err = io.Copy(flusher{w}, trace) // after convert, only the trace's error is left
	}
	if err != nil {
		panic(http.ErrAbortHandler) // the status has gone, and the body must not seem whole
	}
}

// exporter writes a recording in another format.
type exporter interface {
	Write(*tracing.Batch) error
	Close(tracing.Stats) error
}

func convert(trace io.Reader, begin func(tracing.Header) (exporter, error)) error {
	reader, err := tracefile.NewReader(trace)
	if err != nil {
		return err
	}
	writer, err := begin(reader.Header())
	if err != nil {
		return err
	}
	for {
		batch, err := reader.Next()
		if err == io.EOF {
			return writer.Close(reader.Stats())
		} else if err != nil {
			return err
		}
		if err := writer.Write(batch); err != nil {
			return err
		}
	}
}

// flusher sends each piece at once, where the ResponseWriter can.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	_ = http.NewResponseController(f.w).Flush() // a broken connection fails the next Write too
	return n, err
}
