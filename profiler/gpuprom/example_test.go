package gpuprom_test

import (
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpuprom"
)

func Example() {
	p, err := profiler.Open(profiler.Options{Heap: true, Block: true})
	if err != nil {
		log.Fatal(err)
	}
	collector, err := gpuprom.Start(p, gpuprom.Options{Labels: []string{"tenant"}})
	if err != nil {
		log.Fatal(err)
	}
	prometheus.MustRegister(collector)
	http.Handle("/metrics", promhttp.Handler())
	log.Fatal(http.ListenAndServe("localhost:6060", nil))
}
