package decoding

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func threadRecord(id uint32, name string) []byte {
	p := make([]byte, ThreadSize)
	le.PutUint32(p, id)
	copy(p[8:], name)
	return p
}

func noRanges(uint32) Ranges { return "" }

// play feeds a Common steps such as "a:kernel*3", where a is a thread. The threads 0 and 1
// are autograd's. It returns the regions of each of their kernels, after "?" where the
// origin names the thread.
func play(t *testing.T, script string) string {
	var k Common
	var got []string
	now, ranges, named := int64(1), map[uint32]Ranges{}, map[uint32]bool{}
	rangesOf := func(id uint32) Ranges { return ranges[id] }
	for step := range strings.FieldsSeq(script) {
		thread, action, _ := strings.Cut(step, ":")
		action, times, _ := strings.Cut(action, "*")
		id, name := uint32(thread[0]), "python"
		autograd := thread == "0" || thread == "1"
		if autograd {
			name = autogradPrefix + thread
		}
		launch := func(work tracing.Domain) {
			if !named[id] {
				k.NameThread(threadRecord(id, name))
				named[id] = true
			}
			now += int64(time.Microsecond)
			o := k.LaunchOrigin(Launch{Thread: id, Time: now, Work: work}, rangesOf)
			if autograd {
				mark := ""
				if o.Thread == (tracing.Thread{ID: id, Name: name}) {
					mark = "?"
				}
				got = append(got, mark+strings.Join(o.Regions, "/"))
			}
		}
		count, _ := strconv.Atoi(times)
		for range max(count, 1) {
			switch action {
			case "kernel", "copy", "graph":
				launch(tracing.Domain(action))
			case "seed":
				launch(tracing.Kernel)
				k.Seed(le.AppendUint32(nil, id))
			case "sleep":
				now += 2 * longestWait
			case "pop":
				ranges[id] = ranges[id][:strings.LastIndex(string(ranges[id]), ";")]
			default:
				require.True(t, strings.HasPrefix(action, "+"), step)
				ranges[id] += Ranges(";" + action[1:])
			}
		}
	}
	return strings.Join(got, " ")
}

func TestTheWaiterOfABackwardPass(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"two passes":   {"a:kernel a:+one a:seed 0:kernel a:pop a:kernel a:+two a:seed 0:kernel", "one two"},
		"a kept graph": {"a:kernel a:+one a:seed 0:kernel a:pop a:+two a:seed 0:kernel", "one two"},
		"two GPUs":     {"a:graph a:+a a:seed 0:kernel 1:kernel 0:copy", "a a a"},
		"emit_nvtx":    {"a:kernel a:+a a:+ones_like a:seed a:pop 0:+node 0:kernel", "a/node"},
		"no ranges":    {"a:kernel a:seed 0:kernel 0:+own 0:kernel", "? own"},
		"a checkpoint": {"a:kernel a:+a a:seed 0:kernel 0:seed 0:kernel", "a a a"},
		"DataParallel": {"b:+b b:kernel c:kernel a:kernel a:+a a:seed 0:kernel", "a"},

		"a loader's kernels":     {"l:+l a:kernel a:+a a:seed l:kernel*99 0:kernel l:kernel 0:kernel", "a a"},
		"a loader that fills":    {"l:+l l:seed a:kernel a:+a a:seed l:seed 0:kernel", "a"},
		"a loader like a waiter": {"l:+l a:kernel a:+a a:seed l:kernel l:seed 0:kernel", "?"},
		"a fill at set-up":       {"m:+m m:kernel m:seed m:sleep a:kernel a:+a a:seed 0:kernel", "a"},
		"a long pass":            {"l:+l a:kernel a:+a a:seed 0:kernel 0:sleep l:kernel 0:kernel", "a a"},

		"no seed":                 {"l:+l l:copy a:kernel a:+a l:copy 0:kernel a:copy 0:kernel", "a a"},
		"no seed beside kernels":  {"a:+a a:kernel*64 l:+l l:kernel 0:kernel", "?"},
		"no seed and no ranges":   {"a:kernel*64 0:kernel a:+a a:kernel 0:kernel", "? a"},
		"two trainers in turn":    {"a:+a b:+b a:kernel b:kernel a:seed 0:kernel a:kernel b:seed 0:kernel", "a b"},
		"two trainers at once":    {"a:+a b:+b a:kernel b:kernel a:seed b:seed 0:+own 0:kernel", "?own"},
		"one of two with no seed": {"a:+a b:+b a:kernel b:kernel*64 0:kernel a:seed 0:kernel", "? ?"},

		"begun within a pass": {
			"0:kernel l:+l l:kernel 0:kernel a:kernel*3 a:+a a:seed l:kernel 0:kernel", "? ? a",
		},
		"begun within another's pass": {"0:kernel b:+b b:kernel 0:kernel b:seed 0:kernel", "? ? ?"},
	} {
		assert.Equal(t, c.want, play(t, c.script), name)
	}
}

func TestThreadsAreNamedAndBounded(t *testing.T) {
	var k Common
	launch := func(id uint32) *tracing.Origin {
		return k.LaunchOrigin(Launch{Thread: id, Time: int64(id), Work: tracing.Kernel}, noRanges)
	}
	assert.Nil(t, launch(1), "an older spool names no thread")
	distinct := map[tracing.Thread]bool{}
	for id := uint32(1); id < 3*maxLaunchers; id++ {
		k.NameThread(threadRecord(id, "worker"))
		require.Same(t, launch(id), launch(id))
		distinct[launch(id).Thread] = true
	}
	assert.Len(t, distinct, maxThreadIDs+1)
	assert.Contains(t, distinct, tracing.Thread{ID: 1, Name: "worker"})
	assert.Contains(t, distinct, tracing.Thread{Name: "worker"})
	assert.LessOrEqual(t, len(k.launchers.all), maxLaunchers)
}

func TestANewThreadWithAnOldID(t *testing.T) {
	var k Common
	for _, name := range []string{"first", "second"} {
		k.NameThread(threadRecord(7, name))
		assert.Equal(t, name, k.LaunchOrigin(Launch{Thread: 7, Work: tracing.Copy}, noRanges).Thread.Name)
	}
}

func BenchmarkLaunchOrigin(b *testing.B) {
	for _, thread := range []uint32{1, 2} {
		b.Run(fmt.Sprint("autograd=", thread == 2), func(b *testing.B) {
			var k Common
			rangesOf := func(id uint32) Ranges { return [...]Ranges{1: ";step;backward", 2: ""}[id] }
			k.NameThread(threadRecord(1, "python"))
			k.NameThread(threadRecord(2, autogradPrefix+"0"))
			k.LaunchOrigin(Launch{Thread: 1, Time: 1, Work: tracing.Kernel}, rangesOf)
			for b.Loop() {
				k.LaunchOrigin(Launch{Thread: thread, Time: 2, Work: tracing.Kernel}, rangesOf)
			}
		})
	}
}
