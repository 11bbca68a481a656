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

func snapshotOf(ctx context.Context) snapshot {
	return snapshot{context.Background(), ctx.Value(labelsKey)}
}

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
