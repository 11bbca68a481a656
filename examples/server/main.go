// Server is a toy inference server that can be profiled while it serves.
//
//	go run -tags cupti ./examples/server -load 4
//	go tool pprof -http : 'http://localhost:6060/debug/pprof/gpu?seconds=5'
//
// The GPU work is in model.go. The folder also builds in a module of your own.
// gpuprof's docs/guides/server.md is the guide.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpuhttp"
)

func main() {
	log.SetFlags(0)
	address := flag.String("listen", "localhost:6060", "the `address` to serve on")
	clients := flag.Int("load", 0, "send requests to itself from this many `clients`")
	flag.Parse()
	log.Fatal(run(*address, *clients))
}

func run(address string, clients int) error {
	// Open comes first, so that it sees the model capture its graphs.
	p, err := profiler.Open(profiler.Options{WatchCaptures: true})
	if err != nil {
		return err
	}
	m, err := loadModel(context.Background())
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	url := "http://" + listener.Addr().String()
	log.Printf("profiles are at %s/debug/pprof/gpu", url)
	for range clients {
		go sendRequests(url)
	}
	server := http.Server{Handler: routes(p, m), ReadHeaderTimeout: 5 * time.Second, WriteTimeout: 10 * time.Second}
	return server.Serve(listener)
}

func routes(p *profiler.Profiler, m *model) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/debug/pprof/gpu", &gpuhttp.Handler{Profiler: p})
	mux.Handle("/generate", inference(m.generate))
	mux.Handle("/embed", inference(m.embed))
	return mux
}

const maxTokens = 256

// inference serves ?tenant=NAME&tokens=N, and labels the work.
type inference func(ctx context.Context, tokens int) (float32, error)

func (infer inference) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tokens, err := strconv.Atoi(r.FormValue("tokens"))
	if err != nil || tokens < 1 || tokens > maxTokens {
		http.Error(w, fmt.Sprintf("tokens must be from 1 to %d", maxTokens), http.StatusBadRequest)
		return
	}
	var result float32
	labels := pprof.Labels("route", r.Pattern, "tenant", r.FormValue("tenant"))
	pprof.Do(r.Context(), labels, func(ctx context.Context) {
		result, err = infer(ctx, tokens)
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = fmt.Fprintln(w, result)
}
