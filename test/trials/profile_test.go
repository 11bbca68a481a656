//go:build cupti && linux && cgo

package trials

import (
	"bufio"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const samplePeriod = 50 * time.Microsecond

// sampleThread returns where the calling thread was, for each period of CPU time
// that work took. Go's own profiler does not see into C or the kernel.
func sampleThread(t testing.TB, work func()) (pcs []uint64) {
	attributes := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK,
		Size:   uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: uint64(samplePeriod), Sample_type: unix.PERF_SAMPLE_IP, Bits: unix.PerfBitDisabled,
	}
	fd, err := unix.PerfEventOpen(&attributes, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		t.Skipf("skipped: perf_event_open: %v", err)
	}
	page := os.Getpagesize()
	memory, err := unix.Mmap(fd, 0, (1+64)*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0))
	work()
	require.NoError(t, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0))
	head := (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0])).Data_head
	records := memory[page:][:head]
	for len(records) > 0 {
		kind, size := binary.NativeEndian.Uint32(records), binary.NativeEndian.Uint16(records[6:])
		require.EqualValues(t, unix.PERF_RECORD_SAMPLE, kind, "the kernel dropped samples")
		pcs = append(pcs, binary.NativeEndian.Uint64(records[8:]))
		records = records[size:]
	}
	require.NoError(t, cmp.Or(unix.Munmap(memory), unix.Close(fd)))
	return pcs
}

// symbolTable names an address by its function if it is in this program, and otherwise by its file.
type symbolTable struct {
	starts []uint64
	names  map[uint64]string
}

func readSymbols(t testing.TB) symbolTable {
	p := symbolTable{names: map[uint64]string{1 << 63: "the kernel"}}
	mappings, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	for lines := bufio.NewScanner(strings.NewReader(string(mappings))); lines.Scan(); {
		var start uint64
		_, err := fmt.Sscanf(lines.Text(), "%x", &start)
		require.NoError(t, err)
		fields := strings.Fields(lines.Text())
		p.names[start] = filepath.Base(fields[len(fields)-1])
	}
	program, err := elf.Open(self(t)[0])
	require.NoError(t, err)
	symbols, _ := program.Symbols() // a stripped program is named only by its file
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Value != 0 {
			p.names[s.Value] = filepath.Base(s.Name)
		}
	}
	require.NoError(t, program.Close())
	p.starts = slices.Sorted(maps.Keys(p.names))
	return p
}

func (p symbolTable) of(pc uint64) string {
	i, _ := slices.BinarySearch(p.starts, pc+1)
	return p.names[p.starts[max(i-1, 0)]]
}

// BenchmarkProfile shows where a launching thread spends its time, under the floor
// and under the library in turns.
func BenchmarkProfile(b *testing.B) {
	g := mustOpenGPU(b)
	const launches = 20_000
	samples := map[string][]uint64{}
	for b.Loop() {
		for _, mode := range []string{"floor", "library"} {
			modes[mode](func() {
				g.launch(g.stream, launches/10)
				g.stream.Synchronize()
				defer pin(0)()
				samples[mode] = append(samples[mode], sampleThread(b, func() { g.launch(g.stream, launches) })...)
				g.stream.Synchronize()
			})
		}
	}
	symbols := readSymbols(b)
	least, ours := map[string]float64{}, map[string]float64{}
	for mode, nanoseconds := range map[string]map[string]float64{"floor": least, "library": ours} {
		for _, pc := range samples[mode] {
			for _, place := range []string{symbols.of(pc), "all"} {
				nanoseconds[place] += float64(samplePeriod) / float64(b.N*launches)
			}
		}
	}
	fmt.Print("\n| ns a launch in | The floor | gpuprof |\n|---|---|---|\n")
	places := slices.SortedFunc(maps.Keys(ours), func(a, b string) int { return cmp.Compare(ours[b], ours[a]) })
	for _, place := range places {
		if ours[place] >= 2 {
			fmt.Printf("| %s | %.0f | %.0f |\n", place, least[place], ours[place])
		}
	}
	b.ReportMetric(0, "ns/op")
}
