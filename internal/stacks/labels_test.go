package stacks

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/tracing"
)

// byLabel sums one sample type by the values of a key. Work without the key is under "".
func byLabel(p *profile.Profile, value int, key string) map[string]int64 {
	totals := map[string]int64{}
	for _, sample := range p.Sample {
		if n := sample.Value[value]; n != 0 {
			totals[append(sample.Label[key], "")[0]] += n
		}
	}
	return totals
}

func commentsOf(p *profile.Profile) string { return strings.Join(p.Comments, "\n") }

// small returns a Sum with room for so many rows of each sort.
func small(rows int) *Sum {
	s := New()
	s.room.labelled, s.room.stackless, s.room.nameless = rows*minWeight, rows*minWeight, rows*minWeight
	return s
}

func TestAnIDIsDroppedAndTenantsStayExact(t *testing.T) {
	const requests = 80_000 // more than the default room
	s, want := New(), map[string]int64{}
	for i := range requests {
		tenant := "early" + strconv.Itoa(i%3)
		if i > 70_000 {
			tenant = "late"
		}
		want[tenant] += int64(1 + i%7)
		add(s, kernel("k", int64(1+i%7), from("f", "request", strconv.Itoa(i), "tenant", tenant)))
	}
	notice := `The label "request" was dropped: too many different values to keep apart. ` +
		"The totals of the other labels are exact."
	assert.Equal(t, []tracing.Notice{{Code: tracing.NoticeDetailLost, Text: notice}}, s.Notices())
	p := parse(t, s.Clone(), tracing.Stats{Notices: []string{notice}})
	assert.Equal(t, []string{notice}, p.Comments)
	assert.Equal(t, want, byLabel(p, kernelTime, "tenant"))
	assert.Equal(t, map[string]int64{"": requests}, byLabel(p, kernelCount, "request"))
	assert.Len(t, p.Sample, len(want))
	assert.Zero(t, shareOf(p, otherStack))
}

func TestIDsThatGoTogetherAreDroppedTogether(t *testing.T) {
	s := small(1000)
	for i := range 3000 {
		id := strconv.Itoa(i)
		add(s, kernel("k", 1, from("f", "request", id, "tenant", strconv.Itoa(i%150), "trace", id)))
	}
	p := parse(t, s, tracing.Stats{})
	assert.Contains(t, commentsOf(p), `The labels "request", "trace" were dropped`)
	assert.Len(t, byLabel(p, kernelTime, "tenant"), 150)
	assert.Zero(t, shareOf(p, otherStack))
}

func TestAFewTenantsOutlastStacksAndNames(t *testing.T) {
	s := small(2)
	add(s,
		kernel("a", 1, from("f", "t", "1")), kernel("a", 2, from("f", "t", "2")),
		kernel("a", 4, from("g", "t", "1")), kernel("b", 8, from("g", "t", "2")),
		kernel("c", 16, from("f", "t", "3")), kernel("a", 32, from("f", "t", "1")))
	assert.Equal(t, []string{
		"f; a map[t:[1]] 33", "f; a map[t:[2]] 2", "(other); a map[t:[1]] 4", "(other); b map[t:[2]] 8",
		"(other); (other names) map[t:[3]] 16",
	}, lines(parse(t, s, tracing.Stats{}), kernelTime))
}

func TestAnIDIsDroppedOnceItHasManyValues(t *testing.T) {
	s := small(1000)
	s.room.stackless = 100_000 * minWeight
	for request := range 1000 {
		for name := range 20 {
			add(s, kernel(strconv.Itoa(name), 1, from("f", "request", strconv.Itoa(request))))
		}
	}
	p := parse(t, s, tracing.Stats{})
	assert.Contains(t, commentsOf(p), `The label "request" was dropped`)
	assert.Less(t, shareOf(p, otherStack), 0.1)
}

func TestKeysWithoutEnd(t *testing.T) {
	s := New()
	for i := range 3 * maxKeys {
		add(s, kernel("k", 1, from("f", "tenant", "a", "key"+strconv.Itoa(i), "x")))
	}
	p := parse(t, s, tracing.Stats{})
	assert.Equal(t, map[string]int64{"a": 3 * maxKeys}, byLabel(p, kernelTime, "tenant"))
	assert.Contains(t, commentsOf(p), "too many different keys")
	assert.Len(t, s.keys.kept, maxKeys)
}

// Whatever the room, a key is either gone and said to be, or exact in every sample type.
func TestEveryKeyIsExactOrDropped(t *testing.T) {
	keys := []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		number := func(most int) string { return strconv.Itoa(rapid.IntRange(0, most).Draw(t, "number")) }
		origin := func() *tracing.Origin {
			o := from(number(3))
			for i, key := range keys {
				if rapid.Bool().Draw(t, "labelled") {
					o.Labels = append(o.Labels, tracing.Label{Key: key, Value: number(1 << (2 * i))})
				}
			}
			return o
		}
		batch := tracing.Batch{Processes: []tracing.Process{{ID: 1, HasRank: true}}}
		for range rapid.IntRange(1, 60).Draw(t, "events") {
			e := kernel(number(3), rapid.Int64Range(1, 1000).Draw(t, "time"), origin())
			e.Process = rapid.Uint32Max(1).Draw(t, "process")
			e.Counters = []tracing.CounterValue{{Name: "memory", Value: 3}}
			if rapid.Bool().Draw(t, "captured") {
				e.Capture = origin()
			}
			if rapid.Bool().Draw(t, "sampled") {
				e.Domain, e.Operation = tracing.PCSample, tracing.Sampled
			}
			batch.Events = append(batch.Events, e)
		}
		room := func() int { return minWeight * rapid.IntRange(0, 20).Draw(t, "room") }
		tight := &Sum{room: limits{
			labelled: room(), unlabelled: room(), stackless: room(), nameless: room(), tagged: room(), sampled: room(),
			tableBytes: 4 * room(),
		}}
		tight.Add(&batch)
		ample := New()
		ample.Add(&batch)

		got, want := parse(t, tight, tracing.Stats{}), parse(t, ample, tracing.Stats{})
		for value, sampleType := range want.SampleType {
			require.Equal(t, byLabel(want, value, "none"), byLabel(got, value, "none"), sampleType.Type)
			for _, key := range keys {
				expected := byLabel(want, value, key)
				if strings.Contains(commentsOf(got), fmt.Sprintf("%q", key)) {
					expected = byLabel(want, value, "none")
				}
				require.Equal(t, expected, byLabel(got, value, key), "%s by %s", sampleType.Type, key)
			}
		}
	})
}
