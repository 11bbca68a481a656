//go:build rocm && linux && cgo

package collector

import (
	"cmp"
	"embed"
	"encoding/binary"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/tracing"
)

const toolsVariable = "ROCP_TOOL_LIBRARIES"

//go:embed *.c *.h agent/*.c
var source embed.FS

// injector drives agent/agent.c.
type injector struct{ backend *rocprofBackend }

func (b *rocprofBackend) Injector() capture.Injector { return injector{b} }

func (injector) Source() fs.FS { return source }

// Prepare loads the SDK here, and configures nothing. The runtimes abort a program
// that names a tool if the SDK does not load there, so a file is not proof enough.
func (i injector) Prepare(request capture.Request, agent string) (in capture.Injection, err error) {
	if _, err := checkTraces(request.ThreadTrace); err != nil {
		return in, err
	}
	if absent := i.backend.Open(backend.Reservation{}); absent != nil {
		if len(request.ThreadTrace) > 0 {
			return in, absent
		}
		return doubt(absent), nil
	}
	i.backend.mu.Lock()
	defer i.backend.mu.Unlock()
	_, err = loaded.instruct(request)
	if len(loaded.GPUs) == 0 {
		none := library.Unavailable(noGPU, loaded.SDK.Path)
		if len(request.ThreadTrace) > 0 {
			return in, none
		}
		if in = doubt(none); err != nil {
			return in, nil //nolint:nilerr // the filter may name another vendor's calls
		}
	}
	if err != nil {
		return in, err
	}
	if strings.Contains(agent, ":") {
		return in, library.Unavailable("%s cannot name %s: move it to a path without a colon", toolsVariable, agent)
	}
	sdk, err := filepath.Abs(loaded.SDK.Path)
	if os.Getenv(library.OverrideVariable) == "" {
		sdk = cmp.Or(os.Getenv(library.RegisterVariable), sdk)
	}
	// The SDK drops whatever follows the last colon.
	tools := append(strings.FieldsFunc(os.Getenv(toolsVariable), func(r rune) bool { return r == ':' }), agent, "")
	in.Env = []string{toolsVariable + "=" + strings.Join(tools, ":"), library.RegisterVariable + "=" + sdk}
	if request.PCSampling != nil {
		in.Env = append(in.Env, library.BetaVariable+"="+library.AllowPCSampling())
	}
	return in, err
}

func doubt(err error) capture.Injection {
	return capture.Injection{Doubt: strings.TrimPrefix(err.Error(), "rocprof: ")}
}

// orders is that of collector.h.
type orders struct {
	_                   [0]uint64
	services            uint32
	onRequest, afterHSA bool
	layout              layout
	plan                plan
}

// instructions are what a request needs of an agent.
type instructions struct {
	orders orders
	hardware
}

// instruct accepts a process that sees no GPU: it may still have markers.
func (l *planner) instruct(request capture.Request) (*instructions, error) {
	trace, err := l.Release.Resolve(request.Trace)
	if err != nil {
		return nil, err
	}
	in := new(instructions)
	if in.hardware, err = l.planHardware(trace, request); err != nil {
		return nil, err
	}
	afterHSA := len(in.services) > 0 && in.services[0].deviceMode != 0 || len(in.counters.gpus) > 0
	p, err := planCallbacks(l.Release, trace, tracing.Selection{}, len(in.services) > 0 && !afterHSA)
	if err != nil {
		return nil, err
	}
	planForDeath(l.Release, p, trace)
	p.counting, p.pcSampling = in.counters.settings, len(in.pcs.samplers) > 0
	in.orders = orders{services: uint32(len(in.services)), afterHSA: afterHSA, layout: *layoutOf(l.Release), plan: *p}
	return in, nil
}

// guest is a process with the agent.
type guest struct {
	capture.Guest
	last *decoder.Decoder // of its latest recording
}

// Load loads nothing: the only SDK of use is the one that has called the agent.
func (g *guest) Load(name string, _ bool) (*loader.Library, error) { return g.Guest.Load(name, true) }

func (g *guest) findSDK() (l *planner, err error) {
	l = &planner{Library: new(library.Library)}
	l.Ask = func(q *library.Query) ([]byte, error) { return g.Call("query", bytesOf(unsafe.Slice(q, 1))) }
	l.try = func(set *counterSet) (capture.Failure, error) {
		reply, err := g.Call("try counters", bytesOf(unsafe.Slice(set, 1)))
		f, _ := capture.FailureIn(reply)
		return f, err
	}
	names := library.SDKNames
	if named := g.Getenv(library.RegisterVariable); named != "" {
		names = slices.Concat([]string{named}, names)
	}
	if l.SDK, err = (loader.Search{Names: names}).FindIn(g); err != nil {
		return nil, library.Unavailable("%v: name the program's rocprofiler-sdk in %s", err, library.OverrideVariable)
	}
	version, err := g.Call("version")
	if err != nil {
		return nil, err
	}
	l.Version = binary.LittleEndian.Uint32(append(version, 0, 0, 0, 0))
	err = l.Survey(g.ID, func() error {
		reply, err := g.Call("attach", binary.LittleEndian.AppendUint64(nil, uint64(l.SDK.Handle())))
		if f, failed := capture.FailureIn(reply); failed {
			return l.Lacks(f.Call)
		}
		return err
	})
	return l, err
}

func (injector) Serve(process capture.Guest, request capture.Request) (capture.Served, error) {
	g := &guest{Guest: process}
	l, err := g.findSDK()
	if err != nil {
		return nil, err
	}
	in, err := l.instruct(request)
	if err != nil {
		return nil, err
	}
	in.orders.onRequest = g.OnRequest
	if l.counters = in.counters.gpus; len(l.counters) > 0 {
		err = g.order("want counters", bytesOf(in.counters.forCollector()))
	} else if len(in.pcs.samplers) > 0 {
		err = g.order("want pcs", bytesOf(in.pcs.samplers))
	}
	if err != nil {
		return nil, err
	}
	s := l.setup(g.ID, g.Program, request.Trace, in.hardware, l.Notices())
	s.Foretold = true
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	if err := g.order("configure", bytesOf(unsafe.Slice(&in.orders, 1)), bytesOf(in.services), text); err != nil {
		return nil, err
	}
	return g, nil
}

// order is for an operation whose only answer is a failure.
func (g *guest) order(operation string, parts ...[]byte) error {
	reply, err := g.Call(operation, parts...)
	if f, failed := capture.FailureIn(reply); failed {
		return g.Explain(f)
	}
	return err
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

func (g *guest) NewDecoder() capture.Decoder {
	g.last = &decoder.Decoder{Chose: g.last != nil && g.last.Chose}
	return g.last
}

func (*guest) Explain(f capture.Failure) error {
	return library.SDKError(f.Call, rocprof.Status(f.Result))
}
