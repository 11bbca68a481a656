package tracing_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/tracing"
)

var catalogue = []tracing.DomainInfo{
	{
		Domain: tracing.Runtime, Operations: []tracing.Operation{
			"cudaMalloc", "cudaMallocAsync", "cudaFree", "cudaLaunchKernel",
		},
	},
	{Domain: tracing.Kernel, Operations: []tracing.Operation{tracing.Execute}},
	{Domain: tracing.Copy, Operations: []tracing.Operation{tracing.HostToDevice, tracing.DeviceToHost}},
	{Domain: "cuda.memory_pool"},
	{Domain: "cuda.resource", Operations: []tracing.Operation{"CONTEXT_CREATED", "STREAM_CREATED"}},
}

func resolve(t require.TestingT, text string) tracing.Selection {
	f, err := tracing.ParseFilter(text)
	require.NoError(t, err)
	s, err := f.Resolve(tracing.CUDA, catalogue)
	require.NoError(t, err)
	return s
}

func TestParseFilter(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "",
		" , ,":                          "",
		"kernel":                        "kernel",
		" Kernel ,, copy,":              "kernel,copy",
		"RUNTIME : *Malloc*":            "runtime:*Malloc*",
		"cuda.MEMORY_POOL":              "cuda.memory_pool",
		"rocm.hip_api:__hipPush\n,sync": "rocm.hip_api:__hipPush,sync",
	} {
		f, err := tracing.ParseFilter(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, f.String())
		assert.Equal(t, want == "", f.IsZero(), text)
	}
}

func TestParseFilterErrors(t *testing.T) {
	for text, want := range map[string]string{
		"copy,kernle":        `filter "kernle": unknown domain "kernle": did you mean kernel?`,
		"kernels":            "did you mean kernel?",
		"mem":                "did you mean memset or memory?",
		"everything":         "choose from runtime, driver, kernel,",
		"kernel copy":        `unknown domain "kernel copy"`,
		"cuad.memory_pool":   `unknown vendor "cuad": did you mean cuda?`,
		"amd.hip_api":        "choose from cuda, rocm",
		"cuda":               `"cuda" is a vendor`,
		"cuda.":              "a native domain is cuda.NAME",
		"cuda.*":             "a native domain is cuda.NAME",
		"runtime.cudaMalloc": "write runtime:OPERATION",
		"runtime:":           "no operation after the colon",
		":cudaMalloc":        "no domain",
		"runtime:a:b":        "cannot hold ':'",
		"runtime:a b":        "cannot hold ' '",
		"runtime:cuda[":      "cannot hold '['",
	} {
		_, err := tracing.ParseFilter(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestResolveErrors(t *testing.T) {
	for text, want := range map[string]string{
		"cuda.memory_pol":   `unknown domain "cuda.memory_pol": did you mean cuda.memory_pool?`,
		"cuda.pool":         "did you mean cuda.memory_pool?",
		"runtime:cudaMaloc": `unknown operation "cudaMaloc" in domain runtime: did you mean cudaMalloc?`,
		"runtime:cudafree":  "did you mean cudaFree?",
		"runtime:*malloc*": `no operation of domain runtime matches "*malloc*": ` +
			`did you mean cudaMalloc or cudaMallocAsync?`,
		"copy:sideways":      "choose from host_to_device, device_to_host",
		"cuda.memory_pool:*": "selected only as a whole",
	} {
		f, err := tracing.ParseFilter(text)
		require.NoError(t, err, text)
		_, err = f.Resolve(tracing.CUDA, catalogue)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestResolvePassesOverWhatTheBackendCannotHave(t *testing.T) {
	s := resolve(t, "rocm.hip_api:hipMalloc,kernel,memset,rocm.hip_api")
	assert.Equal(t, []tracing.Domain{tracing.Kernel}, s.Domains())
	assert.Equal(t, []tracing.Domain{tracing.Memset, "rocm.hip_api"}, s.Ignored())
	assert.False(t, s.Has("rocm.hip_api", "hipMalloc"))
}

func TestOnlyABareDomainSelectsUnlistedOperations(t *testing.T) {
	assert.True(t, resolve(t, "runtime").Has(tracing.Runtime, "cudaFuture"))
	assert.False(t, resolve(t, "runtime,runtime:cudaFree").Has(tracing.Runtime, "cudaFuture"))
	assert.False(t, tracing.Selection{}.Has(tracing.Runtime, "cudaFree"))
}

func TestWith(t *testing.T) {
	base := tracing.Filter{}.With(tracing.Kernel).With(tracing.Sync).With(tracing.Memset)
	a := base.With(tracing.Copy, tracing.HostToDevice, tracing.DeviceToHost)
	b := base.With("cuda.MEMORY_POOL")
	assert.Equal(t, "kernel,sync,memset,copy:host_to_device,copy:device_to_host", a.String())
	assert.Equal(t, "kernel,sync,memset,cuda.memory_pool", b.String())

	_, err := base.With("kernle").Resolve(tracing.CUDA, catalogue)
	assert.ErrorContains(t, err, "did you mean kernel?")
}

// drawItem draws an item that selects something from the catalogue.
func drawItem(t *rapid.T) string {
	info := rapid.SampledFrom(catalogue).Draw(t, "domain")
	if len(info.Operations) == 0 || rapid.Bool().Draw(t, "bare") {
		return string(info.Domain)
	}
	op := string(rapid.SampledFrom(info.Operations).Draw(t, "operation"))
	if rapid.Bool().Draw(t, "glob") {
		from := rapid.IntRange(0, len(op)).Draw(t, "from")
		op = op[:from] + "*" + op[rapid.IntRange(from, len(op)).Draw(t, "to"):]
	}
	return string(info.Domain) + ":" + op
}

// selects states the rules a second way.
func selects(items []string, domain tracing.Domain, op tracing.Operation) bool {
	var patterns []string
	for _, item := range items {
		if pattern, ok := strings.CutPrefix(item, string(domain)+":"); ok {
			patterns = append(patterns, strings.ReplaceAll(pattern, "*", ".*"))
		}
	}
	if len(patterns) == 0 {
		return slices.Contains(items, string(domain))
	}
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$").MatchString(string(op))
}

func TestSelectionFollowsTheRulesInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOfN(rapid.Custom(drawItem), 0, 8).Draw(t, "items")
		s := resolve(t, strings.Join(rapid.Permutation(items).Draw(t, "order"), ","))
		var domains []tracing.Domain
		for _, info := range catalogue {
			for _, op := range info.Operations {
				require.Equal(t, selects(items, info.Domain, op), s.Has(info.Domain, op), "%s:%s", info.Domain, op)
			}
			if slices.ContainsFunc(items,
				func(item string) bool { return strings.HasPrefix(item, string(info.Domain)) }) {
				domains = append(domains, info.Domain)
			}
		}
		slices.Sort(domains)
		require.Equal(t, domains, s.Domains())
	})
}

func TestStringRoundTrips(t *testing.T) {
	pieces := rapid.OneOf(rapid.Custom(drawItem), rapid.SampledFrom([]string{"", " ", "COPY", " rocm.X : y* "}),
		rapid.StringN(0, 3, -1))
	rapid.Check(t, func(t *rapid.T) {
		f, err := tracing.ParseFilter(strings.Join(rapid.SliceOfN(pieces, 0, 4).Draw(t, "pieces"), ","))
		if err != nil {
			require.True(t, f.IsZero())
			return
		}
		again, err := tracing.ParseFilter(f.String())
		require.NoError(t, err)
		require.Equal(t, f, again)
	})
}

func ExampleParseFilter() {
	f, err := tracing.ParseFilter("kernel, runtime:*Malloc*, cuda.MEMORY_POOL")
	fmt.Println(f, err)
	_, err = tracing.ParseFilter("kernle")
	fmt.Println(err)
	// Output:
	// kernel,runtime:*Malloc*,cuda.memory_pool <nil>
	// filter "kernle": unknown domain "kernle": did you mean kernel?
}

func ExampleFilter_Resolve() {
	offered := []tracing.DomainInfo{
		{Domain: tracing.Runtime, Operations: []tracing.Operation{"cudaMalloc", "cudaFree"}},
	}
	f := tracing.Filter{}.With(tracing.Runtime, "*Malloc").With("rocm.scratch_memory")
	s, err := f.Resolve(tracing.CUDA, offered)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(s.Has(tracing.Runtime, "cudaMalloc"), s.Has(tracing.Runtime, "cudaFree"), s.Ignored())
	// Output: true false [rocm.scratch_memory]
}
