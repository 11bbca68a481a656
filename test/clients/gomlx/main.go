// Gomlx is an inference server with two routes and two tenants. It loads itself from four clients,
// and meanwhile scrapes its own GPU profile.
//
// It is a module of its own, so that gpuprof does not depend on GoMLX.
package main

import (
	"bufio"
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
	turns   = flag.Bool("turns", false, "print the requests a second of one turn for each line of input")
	seconds = flag.Float64("seconds", 0.2, "how long a scrape or a turn takes")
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

func scrape(server string) (status int) {
	status, body := get(http.DefaultClient, fmt.Sprint(server, "/debug/pprof/gpu?seconds=", *seconds))
	if status != http.StatusOK {
		log.Printf("%s", body)
	} else if *profile != "" {
		check(os.WriteFile(*profile, body, 0o600))
	}
	return status
}

// underLoad calls f while a client for each URL makes requests, and returns their number a second.
func underLoad(urls []string, f func()) float64 {
	var served atomic.Int64
	var stop atomic.Bool
	var clients, warmUp sync.WaitGroup
	warmUp.Add(len(urls))
	for _, url := range urls {
		clients.Go(func() {
			client := &http.Client{Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			for i := 1; !stop.Load(); i++ {
				get(client, url)
				served.Add(1)
				if i == warmUpRequests {
					warmUp.Done()
				}
			}
		})
	}
	warmUp.Wait()
	before, began := served.Load(), time.Now()
	f()
	rate := float64(served.Load()-before) / time.Since(began).Seconds()
	stop.Store(true)
	clients.Wait()
	return rate
}

// takeTurns answers each line of its input with a rate. The line says whether to scrape meanwhile.
func takeTurns(server string, urls []string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(underLoad(urls, func() {
			if lines.Text() != "scrape" {
				time.Sleep(time.Duration(*seconds * float64(time.Second)))
			} else if status := scrape(server); status != http.StatusOK {
				log.Fatal("scrape ", status)
			}
		}))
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

	var urls []string
	for name := range routes {
		urls = append(urls, server.URL+"/"+name+"?tenant=a", server.URL+"/"+name+"?tenant=b")
	}
	if *turns {
		takeTurns(server.URL, urls)
		return
	}
	underLoad(urls, func() { fmt.Println("scrape", scrape(server.URL)) })
}
