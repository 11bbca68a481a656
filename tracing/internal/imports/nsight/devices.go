package nsight

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// deviceBytes is about what the description of a device takes.
const deviceBytes = 256

// deviceKey is a device by the number that its process has for it.
type deviceKey struct{ process, ordinal uint32 }

func (p *parser) setDevice(r *ingest.Record, ordinal uint32) {
	r.Device = uint64(ordinal)
	r.Flags |= tracing.HasDevice
	if key := (deviceKey{r.Process, ordinal}); !p.used[key] && p.trace.Reserve(deviceBytes) {
		p.used[key] = true
	}
}

// readGPUs returns the machines that have any.
func (p *parser) readGPUs() map[globalID]*machine {
	machines := map[globalID]*machine{}
	for table := p.db.Table("TARGET_INFO_GPU"); table.Next() && p.trace.Reserve(deviceBytes); {
		key, id := globalID(table.Int("vmId")).machine(), table.Int("id")
		m := machines[key]
		if m == nil {
			m = &machine{map[int64]tracing.Device{}, map[int64]tracing.Device{}, map[tracing.Device]bool{}}
			machines[key] = m
		}
		d := tracing.Device{
			Name: p.keep(table, "name"), Processors: table.Uint32("smCount"), Memory: table.Uint64("totalMemory"),
		}
		if major := table.Int("computeMajor"); major > 0 {
			d.Architecture = fmt.Sprintf("sm_%d%d", major, table.Int("computeMinor"))
		}
		ordinal, known := table.NullInt("cuDevice")
		if !known {
			ordinal = id
		}
		m.models[d], m.byOrdinal[ordinal] = true, d
		d.UUID, d.PCIAddress = p.uuid(table), strings.ToLower(p.keep(table, "busLocation"))
		m.byID[id] = d
	}
	return machines
}

func (p *parser) countGPUs() (count int) {
	for _, m := range p.readGPUs() {
		count += len(m.byID)
	}
	return count
}

// uuid spells a UUID as gpuprof's own recordings do.
func (p *parser) uuid(row *database.Table) string {
	const prefix = "GPU-"
	uuid := p.keep(row, "uuid")
	if uuid == "" || strings.HasPrefix(uuid, prefix) || strings.HasPrefix(uuid, "MIG-") {
		return uuid
	}
	return p.trace.String(p.trace.Text(prefix + uuid))
}

// seenDevice says which GPU a process has under one of its numbers.
type seenDevice struct {
	gpu    int64
	hasGPU bool
	// uuid and processors are those of a part of the GPU, under MIG.
	uuid       string
	processors uint32
}

type seenKey struct{ pid, ordinal uint32 }

func (p *parser) readSeenDevices() map[seenKey]seenDevice {
	table := p.db.Table("TARGET_INFO_CUDA_DEVICE")
	seen := map[seenKey]seenDevice{}
	for table.Has("pid") && table.Has("cudaId") && table.Next() && p.trace.Reserve(0) {
		d := seenDevice{uuid: p.uuid(table), processors: table.Uint32("numMultiprocessors")}
		d.gpu, d.hasGPU = table.NullInt("gpuId")
		seen[seenKey{uint32(table.Int("pid")), uint32(table.Int("cudaId"))}] = d
	}
	return seen
}

// machine is what is known of the GPUs of one machine.
type machine struct {
	// byID goes by the number that Nsight Systems has for a GPU, and byOrdinal by CUDA's number for it
	// in the process of Nsight Systems itself.
	byID, byOrdinal map[int64]tracing.Device
	// models has each of them without its UUID and address.
	models map[tracing.Device]bool
}

// describeDevices finds the GPU behind each number of each process. CUDA_VISIBLE_DEVICES
// changes those numbers, so only a row of TARGET_INFO_CUDA_DEVICE proves which it is.
func (p *parser) describeDevices() {
	machines, seen := p.readGPUs(), p.readSeenDevices()
	for key := range p.used {
		id, process := p.ids[key.process], &p.trace.Processes[key.process]
		row := seen[seenKey{id.pid(), key.ordinal}]
		var d tracing.Device
		// Without the column vmId, all GPUs are of machine zero.
		if m := cmp.Or(machines[id.machine()], machines[0]); m != nil {
			d = p.findGPU(m, row, key.ordinal)
		}
		d.Ordinal, d.UUID, d.Processors = key.ordinal, cmp.Or(row.uuid, d.UUID), cmp.Or(row.processors, d.Processors)
		if process.Devices == nil {
			process.Devices = map[uint64]tracing.Device{}
		}
		process.Devices[uint64(key.ordinal)] = d
	}
}

func (p *parser) findGPU(m *machine, row seenDevice, ordinal uint32) tracing.Device {
	if row.hasGPU {
		return m.byID[row.gpu]
	}
	if len(m.models) > 1 {
		p.trace.Notice(tracing.NoticeEstimated, "The file does not say which GPUs its processes saw. "+
			"Their names are right only if CUDA_VISIBLE_DEVICES did not renumber them.")
		return m.byOrdinal[int64(ordinal)]
	}
	for model := range m.models {
		return model
	}
	return tracing.Device{}
}
