// Gomlx is an inference server with two routes and two tenants. It loads itself from four clients,
// prints its requests a second, and then scrapes its own GPU profile and prints them for that time.
//
// It is a module of its own, so that gpuprof does not depend on GoMLX.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomlx/compute"
	_ "github.com/gomlx/compute/gobackend"
	_ "github.com/gomlx/go-xla/compute/xla"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpuhttp"
)

const (
	width = 1024
	// warmUpRequests is how many requests each client makes before anything is measured or scraped.
	warmUpRequests = 20
)

var (
	open    = flag.Bool("open", true, "call profiler.Open, first thing")
	watch   = flag.Bool("watch", false, "set WatchCaptures")
	measure = flag.Duration("measure", 0, "how long to count requests, with no recording")
	scrapes = flag.Int("scrapes", 1, "how many scrapes to make at once")
	seconds = flag.Float64("seconds", 0.2, "how long a scrape records")
	profile = flag.String("profile", "", "a file for the scraped profile")
)

func check(err error) {
	if err != nil {
		log.Fatalf("%+v", err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func layer(x, w *graph.Node) *graph.Node { return graph.Softmax(graph.Tanh(graph.MatMul(x, w)), -1) }

func encoder(x, w *graph.Node) *graph.Node {
	for range 8 {
		x = graph.Add(x, layer(x, w))
	}
	return x
}

func decoder(x, w *graph.Node) *graph.Node {
	for range 4 {
		x = layer(x, w)
	}
	return x
}

type model struct {
	encoder, decoder *graph.Exec
	weights          *tensors.Tensor
	numbers          []float32
}

func newModel() *model {
	numbers := make([]float32, width*width)
	for i := range numbers {
		numbers[i] = (rand.Float32() - .5) / 16
	}
	backend := must(compute.New())
	return &model{
		graph.MustNewExec(backend, encoder), graph.MustNewExec(backend, decoder),
		tensors.FromFlatDataAndDimensions(numbers, width, width), numbers,
	}
}

func (m *model) run(f *graph.Exec, rows, times int) float32 {
	x := tensors.FromFlatDataAndDimensions(m.numbers[:rows*width], rows, width)
	for range times {
		y := must(f.Call1(x, m.weights))
		check(x.FinalizeAll())
		x = y
	}
	first := tensors.MustCopyFlatData[float32](x)[0]
	check(x.FinalizeAll())
	return first
}

func (m *model) embed() float32    { return m.run(m.encoder, 256, 1) }
func (m *model) generate() float32 { return m.run(m.decoder, 8, 8) }

func get(client *http.Client, url string) (status int, body []byte) {
	r := must(client.Get(url))
	body = must(io.ReadAll(r.Body))
	check(r.Body.Close())
	return r.StatusCode, body
}

func scrape(server string) {
	status, body := get(http.DefaultClient, fmt.Sprint(server, "/debug/pprof/gpu?seconds=", *seconds))
	fmt.Println("scrape", status)
	if status != http.StatusOK {
		log.Printf("%s", body)
	} else if *profile != "" {
		check(os.WriteFile(*profile, body, 0o600))
	}
}

func main() {
	flag.Parse()
	mux := http.NewServeMux()
	if *open {
		p := must(profiler.Open(profiler.Options{WatchCaptures: *watch}))
		mux.Handle("/debug/pprof/gpu", &gpuhttp.Handler{Profiler: p})
	}
	m := newModel()
	routes := map[string]func() float32{"embed": m.embed, "generate": m.generate}
	for name, f := range routes {
		for range 3 {
			f()
		}
		mux.HandleFunc("/"+name, func(w http.ResponseWriter, r *http.Request) {
			pprof.Do(r.Context(), pprof.Labels("tenant", r.FormValue("tenant")), func(ctx context.Context) {
				profiler.Do(ctx, name, func(context.Context) { must(fmt.Fprintln(w, f())) })
			})
		})
	}
	server := httptest.NewServer(mux)

	var served atomic.Int64
	var stop atomic.Bool
	var clients, warmUp, scrapers sync.WaitGroup
	for name := range routes {
		for _, tenant := range []string{"a", "b"} {
			warmUp.Add(1)
			clients.Go(func() {
				client := &http.Client{Transport: &http.Transport{}}
				url := server.URL + "/" + name + "?tenant=" + tenant
				for range warmUpRequests {
					get(client, url)
				}
				warmUp.Done()
				for !stop.Load() {
					get(client, url)
					served.Add(1)
				}
			})
		}
	}
	warmUp.Wait()
	printRate := func(key string, wait func()) {
		before, began := served.Load(), time.Now()
		wait()
		fmt.Printf("%s %.0f\n", key, float64(served.Load()-before)/time.Since(began).Seconds())
	}
	if *measure > 0 {
		printRate("rate", func() { time.Sleep(*measure) })
	}
	for range *scrapes {
		scrapers.Go(func() { scrape(server.URL) })
	}
	if *scrapes > 0 {
		printRate("meanwhile", scrapers.Wait)
	}
	stop.Store(true)
	clients.Wait()
}
