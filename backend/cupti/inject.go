//go:build cupti && linux && cgo

package cupti

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/tracing"
)

//go:embed *.c *.h
var source embed.FS

// injector drives agent.c.
type injector struct {
	// Prepare sets these, by gpuprof's own CUPTI and first device.
	counting *counting
	notices  []string
}

func (*cuptiBackend) Injector() capture.Injector { return new(injector) }

func (*injector) Source() fs.FS { return source }

func (j *injector) Prepare(request capture.Request, agent string) (in capture.Injection, err error) {
	_, err = os.Stat("/dev/nvidiactl")
	if _, wslErr := os.Stat("/dev/dxg"); err != nil && wslErr != nil {
		in.Doubt = "there is no NVIDIA device here, such as /dev/nvidiactl"
	}
	if len(request.ThreadTrace) > 0 {
		return in, errThreadTrace
	}
	if _, err := wantsShort(); err != nil {
		return in, err
	}
	latest := tables.ABI.Latest()
	s, err := describe(latest, latest.Release.Version, nil).resolve(request.Trace)
	if err != nil {
		return in, err
	}
	variables := []string{"CUDA_INJECTION64_PATH"}
	if needsNVTX(s) {
		variables = append(variables, nvtxVariable)
	}
	for _, name := range variables {
		if theirs := os.Getenv(name); theirs != "" {
			return in, capture.Errorf(backend.ErrBusy,
				"cupti: %s is set, to %s: a process can have only one profiler, so unset it", name, theirs)
		}
		in.Env = append(in.Env, name+"="+agent)
	}
	if len(request.Counters.Names)+len(request.SampleCounters.Names) > 0 || request.PCSampling != nil {
		if err := j.checkHardware(request, s); err != nil {
			return in, err
		}
		in.Doubt, in.Notices = "", j.notices
	}
	return in, nil
}

// checkHardware tries the request's counters and PC sampling on gpuprof's own CUPTI.
func (j *injector) checkHardware(request capture.Request, trace tracing.Selection) error {
	if err := theBackend.Open(backend.Reservation{}); err != nil {
		return err
	}
	l, r, err := theBackend.opened()
	if err != nil {
		return err
	}
	if j.counting, j.notices, err = l.checkCounters(r, request); err != nil {
		return err
	}
	p, err := r.plan(trace, tracing.Selection{}, false)
	if err != nil {
		return err
	}
	err = cmp.Or(r.planCounters(p, j.counting, request.Counters), r.planPCs(p, request.PCSampling),
		l.checkPCs(r, request.PCSampling))
	if err != nil || os.Getenv(overrideVariable) == "" { // the program may bring another release
		return err
	}
	_, err = r.planShort(p)
	return cmp.Or(err, r.checkDriver(j.counting, l.driverVersion))
}

// guest is a process with the agent, and the CUPTI that was chosen for it.
type guest struct {
	capture.Guest
	driver, cupti *loader.Library
	driverVersion int32
	release       *release
	history       history
}

func handleOf(l *loader.Library) []byte { return le.AppendUint64(nil, uint64(l.Handle())) }

func (g *guest) query(l *loader.Library, function string) (uint32, error) {
	reply, err := g.Call("query", handleOf(l), []byte(function))
	switch {
	case err != nil:
		return 0, err
	case len(reply) < 8:
		return 0, unavailable("%s has no %s", l.Path, function)
	case le.Uint32(reply) != 0:
		return 0, unavailable("%s in %s: error %d", function, l.Path, le.Uint32(reply))
	}
	return le.Uint32(reply[4:]), nil
}

// choose starts with the driver, for the reason that load does.
func (g *guest) choose() (err error) {
	if g.driver, err = g.Load(driverName, false); err != nil {
		return unavailable("load the NVIDIA driver: %v", err)
	}
	driverVersion, err := g.query(g.driver, "cuDriverGetVersion")
	if err != nil {
		return err
	}
	g.driverVersion = int32(driverVersion)
	if g.cupti, err = g.findCUPTI(int(min(driverVersion/1000, 99))); err != nil {
		return notFound(err)
	}
	version, err := g.query(g.cupti, "cuptiGetVersion")
	if err != nil {
		return err
	}
	var names []string
	var namesErr error
	g.release, err = describeLibrary(g.cupti.Path, version, func(domain CallbackDomain, id uint32) string {
		if names == nil {
			var reply []byte
			reply, namesErr = g.Call("names", handleOf(g.cupti))
			names = strings.Split(string(reply), "\x00")
		}
		if i := int(domain-CallbackDomainDriverAPI)*planCallbacks + int(id); i < len(names) {
			return names[i]
		}
		return ""
	})
	return errors.Join(err, namesErr)
}

func (g *guest) findCUPTI(driverMajor int) (*loader.Library, error) {
	// A library that is loaded later gets our copy, so prefer the one that came
	// with the program's runtime.
	s := search(driverMajor)
	for _, name := range s.Names {
		if runtime, err := g.Load(strings.Replace(name, "cupti", "cudart", 1), true); err == nil {
			folder := filepath.Dir(runtime.Path)
			s.Before = append([]string{folder, folder + "/../../cuda_cupti/lib"}, s.Before...)
		}
	}
	return s.FindIn(g)
}

func (j *injector) Serve(process capture.Guest, request capture.Request) (capture.Served, error) {
	g := &guest{Guest: process}
	if err := g.choose(); err != nil {
		return nil, err
	}
	r := g.release
	trace, err := r.resolve(request.Trace)
	if err != nil {
		return nil, err
	}
	p, err := r.plan(trace, tracing.Selection{}, false)
	if err != nil {
		return nil, err
	}
	r.planAgent(p)
	if err := errors.Join(r.checkDriver(j.counting, g.driverVersion), r.planCounters(p, j.counting, request.Counters),
		r.planPCs(p, request.PCSampling)); err != nil {
		return nil, err
	}
	notShort, err := r.planShort(p)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(setup{
		Program: g.Program, Filter: request.Trace.String(), Callbacks: r.extra, Counters: j.counting,
		PCs:     request.PCSampling,
		Notices: slices.Concat(r.notices(), j.notices, notShort),
	})
	if err != nil {
		return nil, err
	}
	if reply, err := g.Call("attach", handleOf(g.driver), handleOf(g.cupti)); err != nil {
		return nil, err
	} else if f, failed := capture.FailureIn(reply); failed {
		return nil, unavailable("its driver or its CUPTI lacks %s: name a complete CUPTI in %s",
			f.Call, overrideVariable)
	}
	if g.Deferred {
		between := new(plan)
		r.planLasting(between, g.OnRequest)
		between.keepCubins(request.PCSampling != nil)
		r.planLasting(p, g.OnRequest)
		if err := g.do("watch", between.bytes()); err != nil {
			return nil, err
		}
	}
	return g, g.do("plan", p.bytes(), text)
}

func (p *plan) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

func (g *guest) do(operation string, parts ...[]byte) error {
	reply, err := g.Call(operation, parts...)
	if f, failed := capture.FailureIn(reply); failed {
		return g.Explain(f)
	}
	return err
}

func (g *guest) NewDecoder() capture.Decoder { return &decoder{history: &g.history} }

func (g *guest) Explain(f capture.Failure) error {
	return g.release.startError(f.Call, Result(f.Result), f.Argument)
}
