//go:build rocm && linux && cgo

package collector

import (
	"cmp"
	"embed"
	"encoding/binary"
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
	trial := planner{Library: loaded.Library, tryCounters: tryCounters, agent: true}
	_, err = trial.plan(request)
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

// guest is a process with the agent.
type guest struct {
	capture.Guest
	last *decoder.Decoder // of its latest recording
}

// Load loads nothing: the only SDK of use is the one that has called the agent.
func (g *guest) Load(name string, _ bool) (*loader.Library, error) { return g.Guest.Load(name, true) }

func (g *guest) findSDK() (l *planner, err error) {
	l = &planner{Library: new(library.Library), process: g.ID, program: g.Program, agent: true}
	l.Ask = func(q *library.Query) ([]byte, error) { return g.Call("query", bytesOf(unsafe.Slice(q, 1))) }
	l.tryCounters = func(set *counterSet) (capture.Failure, error) {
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
	if err != nil {
		return nil, err
	}
	l.notices = l.Notices()
	return l, nil
}

func (injector) Serve(process capture.Guest, request capture.Request) (capture.Served, error) {
	g := &guest{Guest: process}
	l, err := g.findSDK()
	if err != nil {
		return nil, err
	}
	r, err := l.plan(request)
	if err != nil {
		return nil, err
	}
	if r.plan.counters {
		err = g.order("want counters", bytesOf(r.counters.forCollector()))
	} else if r.plan.pcSampling {
		err = g.order("want pcs", bytesOf(r.pcs.samplers))
	}
	if err != nil {
		return nil, err
	}
	text, err := r.setupText()
	if err != nil {
		return nil, err
	}
	o := orders{
		services:  uint32(len(r.services)),
		onRequest: g.OnRequest,
		afterHSA:  r.plan.counters || r.plan.threadTrace && r.services[0].deviceMode != 0,
		layout:    *layoutOf(l.Release),
		plan:      *r.plan,
	}
	if err := g.order("configure", bytesOf(unsafe.Slice(&o, 1)), bytesOf(r.services), text); err != nil {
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
