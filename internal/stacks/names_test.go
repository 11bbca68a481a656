package stacks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestHostileNamesStayText(t *testing.T) {
	const escaped = `="'\n\x1b[2J<script>\xff`
	name := "=\"'\n\x1b[2J<script>\xff" + strings.Repeat("x", 64<<10)
	origin := from(name, name, name)
	origin.Regions, origin.Stack[0].File = []string{name}, name
	s := New()
	s.Add(&tracing.Batch{Processes: []tracing.Process{{Host: name}}, Events: []tracing.Event{kernel(name, 5, origin)}})

	got := toolOn(t, s, tracing.Stats{Notices: []string{name}}, "-traces", "-lines")
	assert.NotRegexp(t, `[\x00-\x09\x0b-\x1f\x{fffd}]`, got)
	for _, before := range []string{"5ns   ", "[region] ", "host:  ", "\n"} {
		assert.True(t, strings.Contains(got, before+escaped+"xxx"), "after %q in\n%s", before,
			strings.ReplaceAll(got, "xxxxxxxx", ""))
	}
}
