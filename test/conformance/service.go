package conformance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpuhttp"
)

// OpenService opens the profiler as a server does that wants every profile. The recording of the heap never
// ends, so this needs a process of its own.
func OpenService(t testing.TB) *profiler.Profiler {
	p, err := profiler.Open(profiler.Options{Heap: true, Block: true})
	require.NoError(t, err)
	t.Logf("%+v", p.Info())
	return p
}

// RunService tests what a live server uses. It takes the result of OpenService.
func RunService(t *testing.T, p *profiler.Profiler, subject Subject) {
	s := suite{subject, p}
	t.Run("Leak", s.leak)
	t.Run("LeakInOwnPool", s.leakInOwnPool)
	t.Run("Wait", s.wait)
	t.Run("Tenants", s.tenants)
	t.Run("LastOfFlight", s.lastOfFlight)
	t.Run("EverythingAtOnce", s.everythingAtOnce)
}

// serve returns the URL of a handler on loopback, up to its query.
func serve(t *testing.T, h *gpuhttp.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL + "/debug/pprof/gpu?"
}

func get(url string) ([]byte, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return body, err
}

// getProfile returns a profile that has lost nothing.
func getProfile(t *testing.T, url string) *profile.Profile {
	t.Helper()
	body, err := get(url)
	require.NoError(t, err)
	return completeProfile(t, body)
}

func completeProfile(t *testing.T, data []byte) *profile.Profile {
	t.Helper()
	p, err := profile.ParseData(data)
	require.NoError(t, err)
	require.NotContains(t, strings.Join(p.Comments, "\n"), "INCOMPLETE")
	return p
}

// entry is a sample with one of its values.
type entry struct {
	*profile.Sample
	value int64
}

// ranked returns the samples that have a value of the type, largest first.
func ranked(t *testing.T, p *profile.Profile, sampleType string) (entries []entry) {
	t.Helper()
	column, err := p.SampleIndexByName(sampleType)
	require.NoError(t, err)
	for _, s := range p.Sample {
		if s.Value[column] != 0 {
			entries = append(entries, entry{s, s.Value[column]})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return int(b.value - a.value) })
	return entries
}

func (e entry) leaf() string { return e.Location[0].Line[0].Function.Name }

// lines returns the places of the sample's frames, as nextLine gives them.
func (e entry) lines() (lines []string) {
	for _, l := range e.Location {
		lines = append(lines, fmt.Sprintf("%s:%d", l.Line[0].Function.Filename, l.Line[0].Line))
	}
	return lines
}

// nextLine returns the place of the line after its call.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line+1)
}

func asTenant(ctx context.Context, tenant string, f func(context.Context)) {
	pprof.Do(ctx, pprof.Labels("tenant", tenant), f)
}
