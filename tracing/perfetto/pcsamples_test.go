package perfetto

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestPCSamplesAreOnlyCounted(t *testing.T) {
	sampled := sample(0, 300, 300, tracing.CounterValue{Name: "wait", Value: 5},
		tracing.CounterValue{Name: "selected", Value: 2})
	sampled.Domain, sampled.Operation = tracing.PCSample, tracing.Sampled
	repeated := sampled
	repeated.Operation = tracing.NotIssued
	got := query(t, oneBatch(kernel(100, 200, 0), sampled, repeated).export(t, defaultLimits),
		`select category, count(*) from slice group by 1`,
		`select count(*) from slice where name glob 'PC samples * the 7 of this trace.'`,
		`select count(*) from counter`)
	assert.Equal(t, [][]string{{"gpuprof\t2", "kernel\t1"}, {"1"}, {"0"}}, got)
}
