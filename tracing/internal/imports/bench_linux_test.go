package imports_test

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing/load"
)

const importVariable = "GPUPROF_BENCH_IMPORT"

// TestMain is also the process that a benchmark measures.
func TestMain(m *testing.M) {
	path := os.Getenv(importVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	if err := importOnce(path); err != io.EOF {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// importOnce and pythonLoad print their seconds, and then their process's status.
func importOnce(path string) error {
	start := time.Now()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	r, err := load.NewReader(file)
	for err == nil {
		_, err = r.Next()
	}
	status, _ := os.ReadFile("/proc/self/status")
	fmt.Printf("%f\n%s", time.Since(start).Seconds(), status)
	return err
}

const pythonLoad = `
import json, sys, time
start: float = time.perf_counter()
trace: object = json.load(open(sys.argv[1]))
print(time.perf_counter() - start, open("/proc/self/status").read(), sep="\n")`

// A cost is the mean time of several runs, and the most memory.
type cost struct{ runs, seconds, mebibytes float64 }

func (c *cost) measure(b *testing.B, cmd *exec.Cmd) {
	output, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", output)
	_, peak, _ := strings.Cut(string(output), "VmHWM:")
	var seconds, kibibytes float64
	_, err = fmt.Sscan(strings.Fields(string(output))[0]+peak, &seconds, &kibibytes)
	require.NoError(b, err)
	c.runs++
	c.seconds += (seconds - c.seconds) / c.runs
	c.mebibytes = max(c.mebibytes, kibibytes/1024)
}

func importing(path string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), importVariable+"="+path)
	return cmd
}

// lengthened writes a real trace with its events repeated, each time two seconds later.
func lengthened(b *testing.B, name string, times int) string {
	unzipped, err := gzip.NewReader(strings.NewReader(shared(b, name)))
	require.NoError(b, err)
	data, err := io.ReadAll(unzipped)
	require.NoError(b, err)
	text := string(data)
	from := regexp.MustCompile(`"traceEvents": *\[`).FindStringIndex(text)[1]
	to := strings.LastIndexByte(text, ']')
	for !strings.HasSuffix(strings.TrimSpace(text[:to]), "}") || !strings.Contains(text[to-200:to], `"ph"`) {
		to = strings.LastIndexByte(text[:to], ']')
	}
	events := text[from:to]
	numbers := regexp.MustCompile(`"(?:ts|correlation)": *(\d+)`).FindAllStringSubmatchIndex(events, -1)

	file, err := os.Create(filepath.Join(b.TempDir(), "trace.json"))
	require.NoError(b, err)
	w, before := bufio.NewWriterSize(file, 1<<20), text[:from]
	for i := range times {
		_, _ = w.WriteString(before) // Flush reports the error.
		at := 0
		for _, m := range numbers {
			n, _ := strconv.Atoi(events[m[2]:m[3]])
			_, _ = fmt.Fprint(w, events[at:m[2]], n+i*2_000_000)
			at = m[3]
		}
		_, _ = w.WriteString(events[at:])
		before = ","
	}
	_, _ = w.WriteString(text[to:])
	require.NoError(b, w.Flush())
	require.NoError(b, file.Close())
	return file.Name()
}

// BenchmarkKineto reads every event of about 100 MB, and of ten times as much. One trace
// is mostly operators and Python frames, and the other mostly calls and kernels.
func BenchmarkKineto(b *testing.B) {
	for _, c := range []struct {
		name  string
		times int
	}{{"h100_qwen", 12}, {"a100_cudagraph", 4}} {
		b.Run(c.name, func(b *testing.B) {
			name := "kineto_" + c.name + ".json.gz"
			path, tenfold := lengthened(b, name, c.times), lengthened(b, name, 10*c.times)
			var ours, python, large cost
			for b.Loop() {
				// As much work as the large file is, so that both meet as much noise.
				for range 10 {
					ours.measure(b, importing(path))
				}
				python.measure(b, exec.Command("python3", "-c", pythonLoad, path))
				large.measure(b, importing(tenfold))
			}
			for unit, value := range map[string]float64{
				"ns/op": ours.seconds * 1e9, "MiB": ours.mebibytes, "python-s": python.seconds,
				"python-MiB":   python.mebibytes,
				"times-faster": python.seconds / ours.seconds, "times-smaller": python.mebibytes / ours.mebibytes,
				"tenfold-time": large.seconds / ours.seconds, "tenfold-MiB": large.mebibytes,
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}

// BenchmarkRocpd reads databases in which each kernel has a launch and a counter.
func BenchmarkRocpd(b *testing.B) {
	const launches = `CREATE TEMP TABLE numbers AS
		WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 2 FROM n LIMIT %d) SELECT i FROM n;
		INSERT INTO rocpd_event~ SELECT i, 1, i, 0, '{}' FROM numbers;
		INSERT INTO rocpd_event~ SELECT i + 1, 5, i, 0, '{}' FROM numbers;
		INSERT INTO rocpd_region~ SELECT 70, 70, 100 * i, 100 * i + 10, 11, i FROM numbers;
		INSERT INTO rocpd_pmc_event~ SELECT i + 1, 7, 1 FROM numbers;
		INSERT INTO rocpd_kernel_dispatch~ (agent_id, kernel_id, start, end, event_id)
		SELECT 6, 3, 100 * i + 20, 100 * i + 90, i + 1 FROM numbers`
	for _, kernels := range []int{50_000, 500_000} {
		b.Run(strconv.Itoa(kernels), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "results.db")
			require.NoError(b, os.WriteFile(path, []byte(rocpd(b, fmt.Sprintf(launches, kernels))), 0o600))
			var ours cost
			for b.Loop() {
				ours.measure(b, importing(path))
			}
			b.ReportMetric(ours.seconds*1e9, "ns/op")
			b.ReportMetric(ours.mebibytes, "MiB")
		})
	}
}
