package tracefile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// readAll returns copies of a file's batches, and the error that ended them.
func readAll(t require.TestingT, file []byte) ([]tracing.Batch, *tracefile.Reader, error) {
	r, err := tracefile.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	var batches []tracing.Batch
	for {
		b, err := r.Next()
		if err != nil {
			return batches, r, err
		}
		batches = append(batches, clone(b))
	}
}

// clone copies a batch, and makes its empty slices nil.
func clone(b *tracing.Batch) tracing.Batch {
	c := *b
	c.Processes = append([]tracing.Process(nil), b.Processes...)
	c.Devices = append([]tracing.Device(nil), b.Devices...)
	c.Intervals = append([]tracing.Interval(nil), b.Intervals...)
	c.Exits = append([]tracing.ProcessExit(nil), b.Exits...)
	c.Events = append([]tracing.Event(nil), b.Events...)
	for i := range c.Events {
		c.Events[i].Fields = append([]tracing.Field(nil), c.Events[i].Fields...)
		if len(c.Events[i].Counters) == 0 {
			c.Events[i].Counters = nil
		}
		c.Events[i].Origin, c.Events[i].Capture = cloneOrigin(c.Events[i].Origin), cloneOrigin(c.Events[i].Capture)
	}
	return c
}

func cloneOrigin(o *tracing.Origin) *tracing.Origin {
	if o == nil {
		return nil
	}
	return &tracing.Origin{
		Stack: append([]tracing.Frame(nil), o.Stack...), Regions: append([]string(nil), o.Regions...),
		Labels: append([]tracing.Label(nil), o.Labels...),
		Thread: o.Thread,
	}
}

// skipLarge spares the race detector, which runs with -short: the package has no goroutine.
func skipLarge(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large")
	}
}

// The values are drawn by reflection, so a field that is added to the
// vocabulary and not to the format fails here.
func TestAnyBatchRoundTrips(t *testing.T) {
	anyEvent := rapid.Make[tracing.Event]()
	rapid.Check(t, func(t *rapid.T) {
		// Events that differ in one value alone must not be taken for each other.
		base := anyEvent.Draw(t, "base")
		similar := rapid.Custom(func(t *rapid.T) tracing.Event {
			e, other := base, anyEvent.Draw(t, "other")
			i := rapid.IntRange(0, reflect.TypeFor[tracing.Event]().NumField()-1).Draw(t, "field")
			reflect.ValueOf(&e).Elem().Field(i).Set(reflect.ValueOf(other).Field(i))
			return e
		})
		batches := rapid.SliceOfN(rapid.Make[tracing.Batch](), 1, 3).Draw(t, "batches")
		for i := range batches {
			batches[i].Events = append(batches[i].Events, rapid.SliceOf(similar).Draw(t, "similar")...)
			batches[i].CodeObjects, batches[i].ThreadTraces = nil, nil // TestAnyItemRoundTrips has these
			for j, p := range batches[i].Processes {
				if !p.HasRank {
					batches[i].Processes[j].Rank = 0
				}
			}
			batches[i] = clone(&batches[i])
		}
		got, _, err := readAll(t, tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, batches...))
		require.Equal(t, io.EOF, err)
		require.Equal(t, batches, got)
	})
}

func TestHeaderAndStatsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		header := tracing.Header{
			Host: rapid.String().Draw(t, "host"), Start: rapid.Int64().Draw(t, "start"),
			Filter: rapid.String().Draw(t, "filter"),
		}
		if rapid.Bool().Draw(t, "anchored") {
			header.Wall = time.Unix(0, rapid.Int64().Draw(t, "wall")).UTC()
		}
		stats := rapid.Make[tracing.Stats]().Draw(t, "stats")
		stats.Notices = append(slices.DeleteFunc(stats.Notices, func(s string) bool { return s == "" }), "A notice.")
		codes := rapid.Map(rapid.StringN(1, 20, -1), func(s string) tracing.NoticeCode { return tracing.NoticeCode(s) })
		stats.NoticeCodes = rapid.SliceOfN(codes, len(stats.Notices), len(stats.Notices)).Draw(t, "codes")
		stats.Domains[tracing.Kernel] = tracing.DomainStats{}

		var file bytes.Buffer
		w, err := tracefile.NewWriter(&file, header)
		require.NoError(t, err)
		require.NoError(t, w.Close(stats))
		_, r, err := readAll(t, file.Bytes())
		require.Equal(t, io.EOF, err)
		require.Equal(t, header, r.Header())
		require.Equal(t, stats, r.Stats())
	})
}

func TestWorkloadsRoundTripInTenBytesALaunch(t *testing.T) {
	skipLarge(t)
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			w.Launches /= 4
			batches := w.Batches()
			file := tracetest.Encode(t, w.Header(), tracing.Stats{}, batches...)
			got := tracetest.Read(t, bytes.NewReader(file))
			rest := got.Events
			require.Equal(t, countEvents(batches), len(rest))
			for _, b := range batches {
				require.True(t, reflect.DeepEqual(b.Events, rest[:len(b.Events)]))
				rest = rest[len(b.Events):]
			}
			limit := 10
			if w.RequestLaunches == 1 && w.GraphNodes == 0 {
				limit += 10 // for a new origin and label
			}
			if w.Counted {
				limit += 20 // for four values
			}
			assert.LessOrEqual(t, len(file), limit*len(got.In(tracing.Kernel)))
		})
	}
}

func Example() {
	var file bytes.Buffer
	w, err := tracefile.NewWriter(&file, tracing.Header{Host: "gpu-7", Start: 1000})
	if err != nil {
		log.Fatal(err)
	}
	err = w.Write(&tracing.Batch{
		Processes: []tracing.Process{{ID: 42, Name: "server"}},
		Events:    []tracing.Event{{Domain: tracing.Kernel, Name: "saxpy", Process: 42, Start: 2000, End: 54000}},
	})
	if err != nil {
		log.Fatal(err)
	}
	// The program dies here, before w.Close has written the end mark.

	r, err := tracefile.NewReader(&file)
	if err != nil {
		log.Fatal(err)
	}
	batch, err := r.Next()
	for ; err == nil; batch, err = r.Next() {
		for _, e := range batch.Events {
			fmt.Println(e.Name, time.Duration(e.End-e.Start))
		}
	}
	if err != io.EOF && !errors.Is(err, tracefile.ErrIncomplete) {
		log.Fatal(err)
	}
	fmt.Println("complete:", r.Stats().Lost.Complete())
	// Output:
	// saxpy 52µs
	// complete: false
}
