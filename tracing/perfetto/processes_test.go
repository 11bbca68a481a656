package perfetto

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

// Processes of two hosts can have the same ids for their threads, streams and launches.
func TestRanksStayApart(t *testing.T) {
	b := tracing.Batch{Processes: []tracing.Process{
		{ID: 8, Name: "python", HasRank: true}, {
			ID: 10_000_001, Name: "python", Rank: 1, HasRank: true, Host: "b", PID: 8,
		},
	}}
	for i := range int64(4) {
		c, k := call(100*i+1, 100*i+150, uint64(1+i/2)), kernel(100*i+160, 100*i+170, uint64(1+i/2))
		c.Process, k.Process = b.Processes[i%2].ID, b.Processes[i%2].ID
		b.Events = append(b.Events, c, k)
	}
	got := query(t, recording{header: tracing.Header{Host: "a"}, batches: []tracing.Batch{b}}.export(t, defaultLimits),
		selectSlices, selectArrows,
		`select p.name, count(*) from slice join thread_track t on t.id = track_id
		join thread using (utid) join process p using (upid) group by upid`)
	assert.Equal(t, wantSlices(b.Events), got[0])
	assert.Equal(t, wantArrows(b.Events), got[1])
	assert.Equal(t, []string{"python (rank 0, host a)\t2", "python (rank 1, host b, pid 8)\t2"}, got[2])
}

func TestHostileNamesStayText(t *testing.T) {
	name := "=\"'\n\x1b[2J<script>" + strings.Repeat("x", 64<<10)
	k := kernel(1, 2, 0)
	k.Name = name
	r := oneBatch(k, marker(name, 3, 4))
	r.batches[0].Processes[0].Host, r.batches[0].Devices[0].Name = name, name
	holds := fmt.Sprintf("instr(name, cast(x'%x' as text)) > 0 and length(name) >= %d", name[:32], len(name))
	got := query(t, r.export(t, defaultLimits),
		`select category from slice where `+holds, `select pid from process where `+
			holds, `select count(*) from track where name glob 'GPU 0: *' and `+holds)
	assert.Equal(t, [][]string{{"kernel", "marker"}, {"7"}, {"1"}}, got)
}

func TestLaunchesThatShareASlotAreRemembered(t *testing.T) {
	const limit = 8
	s := newLaunchSet(limit)
	key := func(i int) launchKey { return launchKey{correlation: uint64(i) << 20} }
	for i := 1; i <= 5*limit; i++ {
		s.add(key(i), launch{flow: uint64(i)})
	}
	for i := 4*limit + 1; i <= 5*limit; i++ {
		for _, flow := range []uint64{uint64(i), 0} {
			l, ok := s.take(key(i), 1)
			assert.True(t, ok)
			assert.Equal(t, flow, l.flow)
		}
	}
}
