package tracefile

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// This file holds the messages that describe a recording, each encoder beside
// its decoder.

func appendHeader(b []byte, h tracing.Header) []byte {
	b = appendText(b, 1, h.Host)
	b = appendUint(b, 2, uint64(h.Start))
	if !h.Wall.IsZero() {
		b = protowire.AppendVarint(protowire.AppendTag(b, 3, protowire.VarintType), uint64(h.Wall.UnixNano()))
	}
	return appendElement(b, 4, names.Cut(h.Filter, maxStringBytes))
}

func parseHeader(b []byte) (h tracing.Header, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case 1:
			h.Host = f.text()
		case 2:
			h.Start = int64(f.value)
		case 3:
			h.Wall = time.Unix(0, int64(f.value)).UTC()
		case 4:
			h.Filter = f.text()
		}
	}
	return h, f.err
}

func appendProcess(b []byte, p *tracing.Process) []byte {
	b = appendUint(b, 1, uint64(p.ID))
	b = appendText(b, 2, p.Name)
	b = appendText(b, 3, p.Vendor)
	b = appendText(b, 4, p.Version)
	if p.HasRank {
		b = protowire.AppendVarint(protowire.AppendTag(b, 5, protowire.VarintType), uint64(p.Rank))
	}
	b = appendText(b, 6, p.Host)
	return appendUint(b, 7, uint64(p.PID))
}

func parseProcess(b []byte) (p tracing.Process, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case 1:
			p.ID = uint32(f.value)
		case 2:
			p.Name = f.text()
		case 3:
			p.Vendor = tracing.Vendor(f.text())
		case 4:
			p.Version = f.text()
		case 5:
			p.Rank, p.HasRank = uint32(f.value), true
		case 6:
			p.Host = f.text()
		case 7:
			p.PID = uint32(f.value)
		}
	}
	return p, f.err
}

func appendDevice(b []byte, d *tracing.Device) []byte {
	b = appendUint(b, 1, uint64(d.Process))
	b = appendUint(b, 2, uint64(d.Ordinal))
	b = appendText(b, 3, d.Vendor)
	b = appendText(b, 4, d.Name)
	b = appendText(b, 5, d.UUID)
	b = appendText(b, 6, d.PCIAddress)
	b = appendText(b, 7, d.Architecture)
	b = appendUint(b, 8, uint64(d.Processors))
	return appendUint(b, 9, d.Memory)
}

func parseDevice(b []byte) (d tracing.Device, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case 1:
			d.Process = uint32(f.value)
		case 2:
			d.Ordinal = uint32(f.value)
		case 3:
			d.Vendor = tracing.Vendor(f.text())
		case 4:
			d.Name = f.text()
		case 5:
			d.UUID = f.text()
		case 6:
			d.PCIAddress = f.text()
		case 7:
			d.Architecture = f.text()
		case 8:
			d.Processors = uint32(f.value)
		case 9:
			d.Memory = f.value
		}
	}
	return d, f.err
}

func appendInterval(b []byte, in tracing.Interval) []byte {
	b = appendUint(b, 1, uint64(in.Process))
	b = appendUint(b, 2, uint64(in.Start))
	b = appendUint(b, 3, uint64(in.End))
	return appendUint(b, 4, protowire.EncodeBool(in.Initial))
}

func parseInterval(b []byte) (in tracing.Interval, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case 1:
			in.Process = uint32(f.value)
		case 2:
			in.Start = int64(f.value)
		case 3:
			in.End = int64(f.value)
		case 4:
			in.Initial = f.value != 0
		}
	}
	return in, f.err
}

func appendLoss(b []byte, l tracing.Loss) []byte {
	b = appendUint(b, 1, l.Dropped)
	b = appendUint(b, 2, l.Untimed)
	b = appendUint(b, 3, l.Late)
	return appendUint(b, 4, protowire.EncodeBool(l.Unknown))
}

func parseLoss(b []byte) (l tracing.Loss, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case 1:
			l.Dropped = f.value
		case 2:
			l.Untimed = f.value
		case 3:
			l.Late = f.value
		case 4:
			l.Unknown = f.value != 0
		}
	}
	return l, f.err
}

func appendDomainStats(b []byte, domain tracing.Domain, s tracing.DomainStats) []byte {
	b = appendText(b, 1, domain)
	b = appendUint(b, 2, s.Events)
	b = appendUint(b, 3, s.Dropped)
	return appendUint(b, 4, s.Untimed)
}

func parseDomainStats(b []byte) (domain tracing.Domain, s tracing.DomainStats, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case 1:
			domain = tracing.Domain(f.text())
		case 2:
			s.Events = f.value
		case 3:
			s.Dropped = f.value
		case 4:
			s.Untimed = f.value
		}
	}
	return domain, s, f.err
}

// appendStats stores the given notices in place of those of s.
func appendStats(b []byte, s tracing.Stats, notices []tracing.Notice) []byte {
	b = appendUint(b, 1, uint64(s.Duration))
	b = appendUint(b, 2, s.Events)
	b = appendBytes(b, 3, appendLoss(nil, s.Lost))
	domains := slices.Sorted(maps.Keys(s.Domains))
	for _, domain := range domains[:min(len(domains), maxWrittenList)] {
		b = appendElement(b, 4, appendDomainStats(nil, domain, s.Domains[domain]))
	}
	for _, notice := range notices {
		if notice.Text != "" {
			b = appendText(b, 5, notice.Text)
			b = appendText(b, 6, notice.Code)
		}
	}
	return b
}

func parseStats(b []byte) (s tracing.Stats, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case 1:
			s.Duration = time.Duration(f.value)
		case 2:
			s.Events = f.value
		case 3:
			s.Lost, err = parseLoss(f.bytes)
			f.fail(err)
		case 4:
			if s.Domains == nil {
				s.Domains = map[tracing.Domain]tracing.DomainStats{}
			}
			domain, share, err := parseDomainStats(f.bytes)
			f.fail(err)
			s.Domains[domain] = share
			f.within("domains", len(s.Domains), maxListLength)
		case 5:
			s.Notices = append(s.Notices, f.text())
			f.within("notices", len(s.Notices), maxListLength)
		case 6:
			s.NoticeCodes = append(s.NoticeCodes, tracing.NoticeCode(f.text()))
			f.within("codes of notices", len(s.NoticeCodes), maxListLength)
		}
	}
	// Formats before 1.6 have no codes. AllNotices gives every notice one.
	notices := s.AllNotices()
	s.NoticeCodes = nil
	for _, notice := range notices {
		s.NoticeCodes = append(s.NoticeCodes, notice.Code)
	}
	return s, f.err
}
