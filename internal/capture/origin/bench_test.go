package origin_test

import (
	"fmt"
	"testing"

	"github.com/gpuprof/gpuprof/internal/capture/region"
)

// BenchmarkBatch gives what DoBatch costs its caller, and with "listed" also what it costs the decoder.
// The larger batch has no room for its ids.
func BenchmarkBatch(b *testing.B) {
	for _, n := range []int{256, 1000} {
		var requests []region.Request
		for i := range n {
			id := fmt.Sprintf("%036d", i)
			requests = append(requests, request(1, "tenant", fmt.Sprint(i%4), "request", id, "route", "/v1/chat"))
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				ended(b, requests...)
			}
		})
		b.Run(fmt.Sprint(n, " listed"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				flagsOf(ended(b, requests...))
			}
		})
	}
}
