package profiler_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/backend"
	cuda "github.com/gpuprof/gpuprof/backend/cupti/collector"
	rocm "github.com/gpuprof/gpuprof/backend/rocprof/collector"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestFiltersOverEveryOperationOfBothVendors(t *testing.T) {
	for _, b := range []backend.Backend{cuda.Backend(), rocm.Backend()} {
		vendor, domains := b.Info().Vendor, b.Domains()
		// selected lists what f selects among the given domains.
		selected := func(t require.TestingT, f tracing.Filter, among ...tracing.DomainInfo) (names []string) {
			s, err := f.Resolve(vendor, domains)
			require.NoError(t, err)
			for _, d := range among {
				for _, o := range d.Operations {
					if s.Has(d.Domain, o) {
						names = append(names, string(d.Domain)+":"+string(o))
					}
				}
			}
			return names
		}
		require.Empty(t, selected(t, tracing.Filter{}, domains...))

		for _, d := range domains {
			require.Len(t, selected(t, tracing.Filter{}.With(d.Domain), domains...), len(d.Operations), d.Domain)
			for _, o := range d.Operations {
				require.NotRegexp(t, `(^|_)(NONE|LAST|INVALID|FORCE_INT)$|^(none|invalid|size)$`, string(o))
				name := string(d.Domain) + ":" + string(o)
				f, err := tracing.ParseFilter(name)
				require.NoError(t, err)
				require.Equal(t, []string{name}, selected(t, f.With(d.Domain), d))
			}
		}

		rapid.Check(t, func(t *rapid.T) {
			type item struct {
				domain     tracing.Domain
				operations []tracing.Operation
			}
			items := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) item {
				d := rapid.SampledFrom(domains).Draw(t, "domain")
				if len(d.Operations) == 0 {
					return item{domain: d.Domain}
				}
				return item{d.Domain, rapid.SliceOfN(rapid.SampledFrom(d.Operations), 0, 2).Draw(t, "operations")}
			}), 1, 8).Draw(t, "items")
			var want []string
			for _, d := range domains {
				var named []tracing.Operation
				present := false
				for _, i := range items {
					if i.domain == d.Domain {
						present, named = true, append(named, i.operations...)
					}
				}
				for _, o := range d.Operations {
					if present && (len(named) == 0 || slices.Contains(named, o)) {
						want = append(want, string(d.Domain)+":"+string(o))
					}
				}
			}
			var f tracing.Filter
			for _, i := range rapid.Permutation(items).Draw(t, "order") {
				f = f.With(i.domain, i.operations...)
			}
			require.Equal(t, want, selected(t, f, domains...))
		})
	}
}
