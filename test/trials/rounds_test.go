//go:build cupti && linux && cgo

package trials

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// times has the nanoseconds that each workload took for one unit of its work.
type times map[string]float64

// program describes a worker. The socket on which it gets its requests is added as its last argument.
type program struct {
	command, env []string
	// setups maps the names of the set-ups that it runs to the modes that it is sent.
	setups map[string]string
}

// request asks a worker for one turn. With no workload, it runs all that it has.
type request struct{ Mode, Workload string }

// The set-ups against which the others are measured. The floor is a bare CUPTI client that discards
// its records.
const (
	alone = "No profiler"
	floor = "The floor"
)

// peers are the other profilers.
var peers = []string{"Nsight Systems", "torch.profiler", "Proton"}

// timeLimit bounds every wait for a worker, and only a hang uses it up.
const timeLimit = 45 * time.Second

type worker struct {
	program
	cmd      *exec.Cmd
	log      string
	listener *net.UnixListener
	conn     net.Conn
	err      error
}

func startWorker(t testing.TB, p program) *worker {
	folder := t.TempDir()
	w := &worker{program: p, log: filepath.Join(folder, "log")}
	log, err := os.Create(w.log)
	require.NoError(t, err)
	defer log.Close() //nolint:errcheck // only the worker writes
	w.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(folder, "socket")})
	require.NoError(t, err)
	w.cmd = exec.Command(p.command[0], slices.Concat(p.command[1:], []string{w.listener.Addr().String()})...)
	w.cmd.Dir, w.cmd.Env = t.TempDir(), slices.Concat(environment(t, "worker"), p.env)
	w.cmd.Stdout, w.cmd.Stderr, w.cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, w.cmd.Start())
	return w
}

func (w *worker) connect(deadline time.Time) {
	w.err = w.listener.SetDeadline(deadline)
	if w.err == nil {
		w.conn, w.err = w.listener.Accept()
	}
}

// turn has the worker run a workload under a set-up, and adds to t. It does nothing once the worker has failed.
func (w *worker) turn(setup, workload string, t times) {
	if w.err == nil {
		w.err = w.conn.SetDeadline(time.Now().Add(timeLimit))
	}
	if w.err == nil {
		w.err = json.NewEncoder(w.conn).Encode(request{w.setups[setup], workload})
	}
	if w.err == nil {
		w.err = json.NewDecoder(w.conn).Decode(&t)
	}
}

// finish logs the worker's output and files, which show that its profiler worked.
// A worker that failed fails the run, but the others' figures still count.
func (w *worker) finish(t testing.TB) {
	limit := timeLimit
	if w.err != nil {
		limit = 0
	}
	timer := time.AfterFunc(limit, func() {
		_ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL) // it may have ended already
	})
	defer timer.Stop()
	err := errors.Join(w.err, w.listener.Close(), w.cmd.Wait())
	output, readErr := os.ReadFile(w.log)
	require.NoError(t, readErr)
	files, readErr := os.ReadDir(w.cmd.Dir)
	require.NoError(t, readErr)
	for _, entry := range files {
		info, err := entry.Info()
		require.NoError(t, err)
		output = fmt.Appendln(output, fs.FormatFileInfo(info))
	}
	setups := slices.Sorted(maps.Keys(w.setups))
	if err != nil {
		t.Errorf("%q: %v\n%s", setups, err, output)
	} else if len(output) > 0 {
		t.Logf("%q\n%s", setups, output)
	}
}

// round holds the times of every set-up.
type round map[string]times

// runRounds starts the programs afresh. The host's speed drifts, so in each round every set-up takes
// one short turn at each workload, in a random order, while the others wait.
func runRounds(t testing.TB, programs []program, workloads []string, count int) []round {
	var workers []*worker
	workerOf := map[string]*worker{}
	for _, p := range programs {
		w := startWorker(t, p)
		workers = append(workers, w)
		for setup := range p.setups {
			workerOf[setup] = w
		}
	}
	deadline := time.Now().Add(timeLimit)
	for _, w := range workers {
		w.connect(deadline)
		deadline = deadline.Add(time.Second)
	}
	order := slices.Collect(maps.Keys(workerOf))
	rounds := make([]round, 1+count) // the first is to warm up
	for i := range rounds {
		rounds[i] = round{}
		for _, setup := range order {
			rounds[i][setup] = times{}
		}
		for _, workload := range workloads {
			rand.Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] })
			for _, setup := range order {
				workerOf[setup].turn(setup, workload, rounds[i][setup])
			}
		}
	}
	for _, w := range workers {
		if w.conn != nil {
			require.NoError(t, w.conn.Close())
		}
	}
	for _, w := range workers {
		w.finish(t)
	}
	return rounds[1:]
}

// tabulate compares times only within a round, and gives medians and quartiles.
func tabulate(rounds []round) string {
	w := new(strings.Builder)
	for _, workload := range slices.Sorted(maps.Keys(rounds[0][alone])) {
		type row struct {
			setup                             string
			time, added, overAlone, overFloor []float64
		}
		var rows []row
		for setup := range rounds[0] {
			r := row{setup: setup}
			for _, all := range rounds {
				own, base, least := all[setup][workload], all[alone][workload], all[floor][workload]
				if own != 0 && base != 0 && least != 0 {
					r.time, r.added = append(r.time, own), append(r.added, own-base)
					r.overAlone, r.overFloor = append(r.overAlone, own/base), append(r.overFloor, own/least)
				}
			}
			if len(r.time) > 0 {
				rows = append(rows, r)
			}
		}
		slices.SortFunc(rows, func(a, b row) int {
			return cmp.Compare(quantile(a.overAlone, 0.5), quantile(b.overAlone, 0.5))
		})
		bestPeer := math.NaN()
		for _, r := range rows {
			if added := quantile(r.added, 0.5); slices.Contains(peers, r.setup) && !(bestPeer < added) {
				bestPeer = added
			}
		}
		overBestPeer := func(added float64) string {
			if !(bestPeer > 0) { // there is none, or its cost is lost in the noise
				return ""
			}
			return fmt.Sprintf("%.2f", added/bestPeer)
		}
		spread := func(format string, values []float64) string {
			return fmt.Sprintf(format+" ("+format+" to "+format+")", quantile(values, 0.5),
				quantile(values, 0.25), quantile(values, 0.75))
		}
		fmt.Fprintf(w, "\n| %s | Rounds | Time, ns | Added, ns | Times no profiler | Times the floor |", workload)
		fmt.Fprintln(w, " Added, over the best peer's |")
		fmt.Fprintln(w, "|---|---|---|---|---|---|---|")
		for _, r := range rows {
			fmt.Fprintf(w, "| %s | %d | %.0f | %s | %s | %s | %s |\n", r.setup, len(r.time), quantile(r.time, 0.5),
				spread("%.0f", r.added), spread("%.3f", r.overAlone), spread("%.3f", r.overFloor),
				overBestPeer(quantile(r.added, 0.5)))
		}
	}
	return w.String()
}
