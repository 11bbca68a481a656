//go:build cupti && linux && cgo

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const profileName = "gpu.pprof"

// gomlx is the server of the folder gomlx, which runs on JAX's plugin for XLA.
type gomlx struct{ program, plugin string }

func needGoMLX(t testing.TB) gomlx {
	t.Helper()
	program := needBuilt(t, gomlxVariable)
	plugins, err := filepath.Glob(filepath.Join(needPackage(t, "jax_plugins"), "xla_cuda*", "xla_cuda_plugin.so"))
	require.NoError(t, err)
	if len(plugins) == 0 {
		lacks(t, "JAX's plugin for CUDA")
	}
	return gomlx{program, plugins[len(plugins)-1]}
}

func (g gomlx) run(t testing.TB, name string, flags ...string) process {
	t.Helper()
	return run(t, name, append([]string{g.program}, flags...), g.env()...)
}

func (g gomlx) env() []string {
	return []string{
		"GOMLX_BACKEND=xla:" + g.plugin + ",preallocate=false", "GOMLX_NO_AUTO_INSTALL=1", "GOPJRT_CUDA_CHECKS=0",
	}
}

func TestGoMLXSurvivesItsFirstScrape(t *testing.T) {
	t.Parallel()
	const processes, atOnce = 64, 8
	server := needGoMLX(t)
	var survived, failed atomic.Int32
	var group sync.WaitGroup
	for lane := range atOnce {
		group.Go(func() {
			// Once several have failed, more would only add to the time and the log.
			for i := lane; i < processes && failed.Load() < atOnce; i += atOnce {
				watch := fmt.Sprint("-watch=", i%2 == 0)
				name := fmt.Sprint(i, watch)
				p := server.run(t, name, watch)
				if p.succeeded && assert.Equal(t, "200", p.printed("scrape"), "%s\n%s", name, p.output()) {
					survived.Add(1)
				} else {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	t.Logf("%d processes survived and %d failed", survived.Load(), failed.Load())
	assert.EqualValues(t, processes, survived.Load())
}

func TestGoMLXProfile(t *testing.T) {
	t.Parallel()
	// The scrape is long, so that every client has its turn on a GPU that other tests use too.
	p := needGoMLX(t).run(t, "server", "-watch", "-seconds=2", "-profile="+profileName)
	require.Equal(t, "200", p.printed("scrape"), p.output())
	data, err := os.ReadFile(filepath.Join(p.folder, profileName))
	require.NoError(t, err)
	scraped, err := profile.ParseData(data)
	require.NoError(t, err)
	t.Logf("%d samples; comments: %q", len(scraped.Sample), scraped.Comments)
	column := func(sampleType string) int {
		i, err := scraped.SampleIndexByName(sampleType)
		require.NoError(t, err)
		return i
	}
	kernelCount, gpuTime := column("kernel_count"), column("gpu_time")

	// The first counts kernels by tenant and region. The others count samples that have no tenant, by their frames.
	labelled, underThread, unexplained := counts{}, counts{}, counts{}
	for _, sample := range scraped.Sample {
		if sample.Value[gpuTime] == 0 {
			continue
		}
		frames := framesOf(sample)
		path := strings.Join(frames, " < ")
		tenant := strings.Join(sample.Label["tenant"], ",")
		switch {
		case tenant != "":
			for _, region := range []string{"embed", "generate"} {
				if slices.Contains(frames, "[region] "+region) {
					labelled[tenant+" "+region] += int(sample.Value[kernelCount])
				}
			}
		case slices.ContainsFunc(frames[1:], namesThread):
			underThread[path]++
		default:
			unexplained[path]++
		}
	}
	t.Logf("kernels: %v\nunder a thread's frame: %s", labelled, mostFrequent(underThread))
	for _, key := range []string{"a embed", "a generate", "b embed", "b generate"} {
		assert.Positive(t, labelled[key], "kernels of the tenant and region %q", key)
	}
	assert.NotEmpty(t, underThread, "XLA copies from threads of its own")
	assert.Empty(t, mostFrequent(unexplained), "work with neither a tenant nor a frame for its thread")
}

// framesOf lists a sample's frames, starting with the kernel or the copy.
func framesOf(sample *profile.Sample) []string {
	var frames []string
	for _, location := range sample.Location {
		for _, line := range location.Line {
			frames = append(frames, line.Function.Name)
		}
	}
	return frames
}

func namesThread(frame string) bool {
	return !strings.HasPrefix(frame, "[region] ") && strings.Contains(strings.ToLower(frame), "thread")
}
