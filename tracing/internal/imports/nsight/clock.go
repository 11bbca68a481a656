package nsight

import (
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

const (
	sessionTable = "TARGET_INFO_SESSION_START_TIME"
	// unixSince is a time, in 2001, that no session reaches. An export with --ts-normalize
	// has later ones, which are on the wall clock already.
	unixSince = 1e18
	// maxEarly is how long before its session a call or work can begin. A time that CUPTI
	// never took is zero on its own clock, and so long before.
	maxEarly = int64(time.Hour)
)

// clock turns an export's times, which count from the session's start and can be
// negative, into those of records.
type clock struct {
	// origin is the session's start, on the wall clock if that is known.
	origin int64
	// earliest is the first time that makes sense, as the export counts.
	earliest int64
	// firstCall is the earliest start of a call, as the export counts, if hasCalls.
	firstCall int64
	hasCalls  bool
}

func (p *parser) readClock() {
	table := p.db.Table("META_DATA_EXPORT")
	var shift int64
	for table.Next() {
		if string(table.Text("name")) == "EXPORT_PARAM_TIME_SHIFT" {
			shift = max(min(table.Int("value"), 0), -unixSince)
		}
	}
	p.clock.earliest = shift - maxEarly
	p.clock.origin = 1 - p.clock.earliest

	table = p.db.Table(sessionTable)
	if !table.Next() {
		return
	}
	if start := table.Int("utcEpochNs"); start >= p.clock.origin && start <= ingest.MaxTime {
		p.clock.origin, p.trace.Unix = start, true
	}
}

// timesOf returns a row's times as the export counts. Ok is false if one is null.
func timesOf(row *database.Table) (start, end int64, ok bool) {
	start, hasStart := row.NullInt("start")
	end, hasEnd := row.NullInt("end")
	return start, end, hasStart && hasEnd
}

// setTimes gives a record its times, and reports whether they make sense.
func (p *parser) setTimes(r *ingest.Record, start, end int64) bool {
	origin := p.clock.origin
	if start > unixSince {
		origin = 0
	}
	if start < p.clock.earliest || end < start || end > ingest.MaxTime-origin {
		return false
	}
	p.trace.Unix = p.trace.Unix || origin == 0
	r.Start, r.End = uint64(origin+start), uint64(origin+end)
	return true
}

// add adds a record with the times of a row, or counts it as untimed.
func (p *parser) add(r *ingest.Record, row *database.Table) {
	start, end, ok := timesOf(row)
	isCall := r.Kind.IsCall()
	if !ok || p.clock.isMissing(start, end, isCall) || !p.setTimes(r, start, end) {
		p.trace.Untimed(r)
		return
	}
	if isCall && (!p.clock.hasCalls || start < p.clock.firstCall) {
		p.clock.firstCall, p.clock.hasCalls = start, true
	}
	p.trace.Add(r)
}

// isMissing reports whether a time of zero means that none was taken. Work cannot begin before the
// first call.
func (c *clock) isMissing(start, end int64, isCall bool) bool {
	return start <= 0 && end == start || start == 0 && !isCall && c.firstCall > 0
}

// firstRecorded is the time, as the export counts, from which the session saw what happened.
func (c *clock) firstRecorded(near int64) int64 {
	var start int64
	if near > unixSince && c.origin > unixSince {
		start = c.origin
	}
	if c.hasCalls {
		return min(start, c.firstCall)
	}
	return start
}
