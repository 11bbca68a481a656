package region

import (
	"context"
	"runtime/pprof"
)

// snapshot has the pprof labels of a context, and nothing else of it. A span is
// read later and on another goroutine, when the caller's context may be serving
// another request: some web frameworks pool theirs.
type snapshot struct {
	context.Context
	labels any
}

// LabelsOf returns the value in which package pprof keeps a context's labels.
func LabelsOf(ctx context.Context) any { return ctx.Value(labelsKey) }

// Labelled hands such a value back to package pprof, which alone can read it.
func Labelled(labels any) context.Context { return &snapshot{context.Background(), labels} }

func (s *snapshot) Value(key any) any {
	if key == labelsKey {
		return s.labels
	}
	return nil
}

// labelsKey is what package pprof asks a context for.
var labelsKey = func() any {
	var spy keySpy
	pprof.Label(&spy, Key)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
