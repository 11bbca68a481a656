package session

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestUnite(t *testing.T) {
	for given, want := range map[string]string{
		"marker,kernel":                        "marker,kernel",
		"marker,kernel + marker,kernel":        "marker,kernel",
		"marker + kernel":                      "kernel,marker",
		" + kernel":                            "kernel",
		"driver:cuInit + driver":               "driver",
		"driver,driver:cuInit + kernel":        "driver:cuInit,kernel",
		"driver:b,driver:a* + driver:b + copy": "copy,driver:a*,driver:b",
	} {
		var filters []tracing.Filter
		for text := range strings.SplitSeq(given, "+") {
			filters = append(filters, parse(t, text))
		}
		assert.Equal(t, want, Unite(filters).String(), given)
	}
	assert.True(t, Unite(nil).IsZero())
}

func TestUnionHasWhatAnySubscriberAsksFor(t *testing.T) {
	plain := capture.Request{Trace: parse(t, "kernel")}
	rich := capture.Request{Trace: parse(t, "copy"), Stacks: true, Listeners: make([]capture.Listener, 1)}
	watch := capture.Watch{Captures: true}
	both := run{subscribers: []*Recording{{request: rich}, {request: plain}}}
	want := capture.Request{Trace: parse(t, "copy,kernel"), Stacks: true, Listeners: rich.Listeners, Watch: watch}
	assert.Equal(t, want, both.union(watch))

	assert.True(t, isSamePlan(want, both.union(watch)))
	for _, other := range []capture.Request{
		rich, {Trace: plain.Trace, Stacks: true}, {Trace: plain.Trace, Watch: watch},
		{Trace: plain.Trace, Listeners: rich.Listeners},
	} {
		assert.False(t, isSamePlan(plain, other), "%+v", other)
	}
}
