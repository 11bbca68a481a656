package perfetto

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

func (s *trackSet) describeLane(t *track, uuid uint64) {
	m := message(nil).uint(trackUUID, uuid)
	parent, name := s.process(t.process), string(t.domain)
	switch {
	case t.kind == threadTrack && len(t.lanes) == 0:
		thread := message(nil).uint(threadPID, systemID(t.process)).uint(threadTID, systemID(uint32(t.id)))
		s.out.packet(packetTrackDescriptor, m.nested(trackThread, thread))
		return
	case t.kind == threadTrack:
		parent, name = t.lanes[0].uuid, fmt.Sprintf("Thread %d", t.id)
	case t.kind == streamTrack:
		name = fmt.Sprintf("stream %d", t.id)
	case t.kind == sampleTrack:
		name = fmt.Sprintf("Python of thread %d", t.id)
	case t.kind == regionTrack:
		name = fmt.Sprintf("regions %d", t.id)
	}
	if t.hasDevice {
		// Some viewers don't show a track's parent, so the name repeats it.
		parent, name = s.device(t.process, t.device), fmt.Sprintf("GPU %d %s", t.device, name)
	}
	s.out.packet(packetTrackDescriptor, m.uint(trackParent, parent).text(trackName, name))
}

// systemID fits the id of a process or thread to Perfetto's int32.
func systemID(id uint32) uint64 { return uint64(id & math.MaxInt32) }

// Processes and devices have UUIDs that follow from their ids, far above those
// of lanes, so that describing one again does no harm.
func processUUID(process uint32) uint64 { return 1<<62 | uint64(process) }

func deviceUUID(process, ordinal uint32) uint64 {
	return 1<<63 | uint64(ordinal)<<32 | uint64(process)
}

// process returns the UUID of a process, described if need be by its id alone.
func (s *trackSet) process(id uint32) uint64 {
	if !s.described[processUUID(id)] {
		s.describeProcess(tracing.Process{ID: id})
	}
	return processUUID(id)
}

// device is like process.
func (s *trackSet) device(process, ordinal uint32) uint64 {
	if !s.described[deviceUUID(process, ordinal)] {
		s.describeDevice(tracing.Device{Process: process, Ordinal: ordinal})
	}
	return deviceUUID(process, ordinal)
}

func (s *trackSet) describeProcess(p tracing.Process) {
	process := message(nil).uint(processPID, systemID(p.ID))
	if name := processTitle(p, s.host); name != "" {
		process = process.text(processName, name)
	}
	s.described[processUUID(p.ID)] = true
	s.out.packet(packetTrackDescriptor, message(nil).uint(trackUUID, processUUID(p.ID)).nested(trackProcess, process))
}

// processTitle tells the processes of a job apart: "python (rank 3, host gpu-7, pid 41)".
func processTitle(p tracing.Process, host string) string {
	var parts []string
	if p.HasRank {
		parts = append(parts, fmt.Sprintf("rank %d", p.Rank))
	}
	if p.Host != "" || p.HasRank && host != "" {
		parts = append(parts, "host "+cmp.Or(p.Host, host))
	}
	if p.PID != 0 {
		parts = append(parts, fmt.Sprintf("pid %d", p.PID))
	}
	if len(parts) == 0 {
		return p.Name
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(p.Name, "process"), strings.Join(parts, ", "))
}

func (s *trackSet) describeDevice(d tracing.Device) {
	uuid, name := deviceUUID(d.Process, d.Ordinal), fmt.Sprintf("GPU %d", d.Ordinal)
	if d.Name != "" {
		name += ": " + d.Name
	}
	s.described[uuid] = true
	s.out.packet(packetTrackDescriptor,
		message(nil).uint(trackUUID, uuid).uint(trackParent, s.process(d.Process)).text(trackName, name))
}
