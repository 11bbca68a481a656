package stacks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestHostsAndRanksAreTagsUntilTheyFold(t *testing.T) {
	s := New()
	s.room.tagged = 2 * minWeight
	s.SetHost("here")
	b := tracing.Batch{
		Processes: []tracing.Process{
			{ID: 1, HasRank: true}, {ID: 2, Host: "far\n"}, {ID: 3}, {ID: 4, Rank: 7, HasRank: true},
		},
	}
	for _, p := range b.Processes {
		e := kernel("k", 1<<p.ID, nil)
		e.Process = p.ID
		b.Events = append(b.Events, e)
	}
	labelled := kernel("k", 1, from("f", "id", "5"))
	labelled.Process = 4
	s.Add(&b)
	p := parse(t, add(s.Clone(), labelled), tracing.Stats{})
	assert.Equal(t, []string{
		"k map[host:[here] rank:[0]] 2", `k map[host:[far\n]] 4`, "k map[] 24",
		"f; k map[host:[here] id:[5] rank:[7]] 1",
	}, lines(p, kernelTime))
	assert.Contains(t, p.Comments[0], "hosts and ranks to keep apart: 1 ")
}
