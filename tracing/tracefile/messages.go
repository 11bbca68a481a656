package tracefile

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// A schema describes a flat message, for both writing and reading. It has a pointer to the
// value of each field, in the order of the fields' numbers, from 1.
type schema []any

// A longText may have maxStringBytes, where any other text is cut to maxTextBytes.
type longText string

// An optionalUint32 is stored if it is present, even if it is zero.
type optionalUint32 struct {
	value   *uint32
	present *bool
}

func headerSchema(h *tracing.Header) schema {
	return schema{&h.Host, &h.Start, &h.Wall, (*longText)(&h.Filter)}
}

func processSchema(p *tracing.Process) schema {
	return schema{
		&p.ID, &p.Name, (*string)(&p.Vendor), &p.Version, optionalUint32{&p.Rank, &p.HasRank}, &p.Host, &p.PID,
	}
}

func deviceSchema(d *tracing.Device) schema {
	return schema{
		&d.Process, &d.Ordinal, (*string)(&d.Vendor), &d.Name, &d.UUID, &d.PCIAddress, &d.Architecture,
		&d.Processors, &d.Memory,
	}
}

func shapeSchema(s *storedShape) schema {
	e := &s.event
	return schema{
		&s.lane, &s.has, &s.domain, &s.operation, &s.name, &e.Process, &e.Thread, &e.Device, (*uint32)(&e.Flags),
		&e.Context, &e.Stream, &e.Graph, &e.Grid[0], &e.Grid[1], &e.Grid[2], &e.Block[0], &e.Block[1], &e.Block[2],
		&e.Registers, &e.SharedMemory, &e.Result,
	}
}

func intervalSchema(in *tracing.Interval) schema {
	return schema{&in.Process, &in.Start, &in.End, &in.Initial}
}

func exitSchema(e *tracing.ProcessExit) schema {
	return schema{&e.Process, &e.Time, &e.Live}
}

func lossSchema(l *tracing.Loss) schema {
	return schema{&l.Dropped, &l.Untimed, &l.Late, &l.Unknown}
}

func domainStatsSchema(domain *tracing.Domain, s *tracing.DomainStats) schema {
	return schema{(*string)(domain), &s.Events, &s.Dropped, &s.Untimed}
}

func codeObjectSchema(dataSize *uint64, c *tracing.CodeObject) schema {
	return schema{dataSize, &c.Process, &c.Device, &c.ID, (*longText)(&c.URI), &c.Base, &c.Size, &c.Delta}
}

func threadTraceSchema(dataSize *uint64, t *tracing.ThreadTraceData) schema {
	return schema{
		dataSize, &t.Process, &t.Dispatch.Device, &t.Dispatch.ID, (*longText)(&t.Dispatch.Kernel), &t.Correlation,
		&t.Engine, &t.MaybeTruncated,
	}
}

// append appends the message to b.
func (s schema) append(b []byte) []byte {
	for i, field := range s {
		number := protowire.Number(i + 1)
		switch v := field.(type) {
		case *uint32:
			b = appendUint(b, number, uint64(*v))
		case *uint64:
			b = appendUint(b, number, *v)
		case *int64:
			b = appendUint(b, number, uint64(*v))
		case *bool:
			b = appendUint(b, number, protowire.EncodeBool(*v))
		case *string:
			b = appendText(b, number, *v)
		case *longText:
			b = appendElement(b, number, names.Cut(string(*v), maxStringBytes))
		case *time.Time:
			if !v.IsZero() {
				b = appendVarint(b, number, uint64(v.UnixNano()))
			}
		case optionalUint32:
			if *v.present {
				b = appendVarint(b, number, uint64(*v.value))
			}
		}
	}
	return b
}

// parse sets the values that a message holds. It skips unknown fields.
func (s schema) parse(message []byte) error {
	f := fields{rest: message}
	for f.next() {
		if int(f.number) > len(s) {
			continue
		}
		switch v := s[f.number-1].(type) {
		case *uint32:
			*v = uint32(f.value)
		case *uint64:
			*v = f.value
		case *int64:
			*v = int64(f.value)
		case *bool:
			*v = f.value != 0
		case *string:
			*v = f.text()
		case *longText:
			*v = longText(f.text())
		case *time.Time:
			*v = time.Unix(0, int64(f.value)).UTC()
		case optionalUint32:
			*v.value, *v.present = uint32(f.value), true
		}
	}
	return f.err
}

// appendStats stores the given notices in place of those of s.
func appendStats(b []byte, s tracing.Stats, notices []tracing.Notice) []byte {
	b = appendUint(b, 1, uint64(s.Duration))
	b = appendUint(b, 2, s.Events)
	b = appendBytes(b, 3, lossSchema(&s.Lost).append(nil))
	domains := slices.Sorted(maps.Keys(s.Domains))
	for _, domain := range domains[:min(len(domains), maxWrittenList)] {
		share := s.Domains[domain]
		b = appendElement(b, 4, domainStatsSchema(&domain, &share).append(nil))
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
			f.fail(lossSchema(&s.Lost).parse(f.bytes))
		case 4:
			if s.Domains == nil {
				s.Domains = map[tracing.Domain]tracing.DomainStats{}
			}
			var domain tracing.Domain
			var share tracing.DomainStats
			f.fail(domainStatsSchema(&domain, &share).parse(f.bytes))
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
