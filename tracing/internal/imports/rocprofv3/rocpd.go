package rocprofv3

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/source"
)

// A database has a set of tables for each process. Their names begin with tablePrefix and end with
// the process's UUID, and rocpd merge only puts the sets side by side. The views over them are not used.
const (
	tablePrefix = "rocpd_"

	kernelsTable  = "kernel_dispatch"
	copiesTable   = "memory_copy"
	memoryTable   = "memory_allocate"
	regionsTable  = "region"
	instantsTable = "sample"
	valuesTable   = "pmc_event"
	eventsTable   = "event"
	stringsTable  = "string"
	processTable  = "info_process"
)

// timedTables are those whose rows become events.
var timedTables = []string{kernelsTable, copiesTable, memoryTable, regionsTable, instantsTable}

var tableName = regexp.MustCompile(`^` + tablePrefix + `([a-z_]+?)(_+[0-9a-f]{8}[-0-9a-f_]*)?$`)

// A tableSet is the tables of one process.
type tableSet struct {
	suffix string
	// names have neither the prefix nor the suffix.
	names []string
}

func (s tableSet) name(table string) string { return tablePrefix + table + s.suffix }

func (s tableSet) has(table string) bool { return slices.Contains(s.names, table) }

// tableSets returns the sets that can have events, in the order of their UUIDs. The older format of
// AMD's rpd tracer has the same prefix, and none of these tables.
func tableSets(db *database.DB) (sets []tableSet) {
	bySuffix := map[string][]string{}
	for _, name := range db.Tables() {
		if match := tableName.FindStringSubmatch(name); match != nil {
			bySuffix[match[2]] = append(bySuffix[match[2]], match[1])
		}
	}
	for _, suffix := range slices.Sorted(maps.Keys(bySuffix)) {
		set := tableSet{suffix, bySuffix[suffix]}
		if slices.ContainsFunc(timedTables, set.has) {
			sets = append(sets, set)
		}
	}
	if len(sets) > 1 && sets[0].suffix == "" {
		return sets[1:] // A script has stored a view of the others.
	}
	return sets
}

// IsDatabase reports whether a file is a database of the format rocpd.
func IsDatabase(f *source.File) bool { return f.Database != nil && len(tableSets(f.Database)) > 0 }

// databaseParser is what the processes of one database share.
type databaseParser struct {
	db *database.DB
	// unfinished is the sign, if there is one, that the writer stopped early.
	unfinished string
	// Parser has the trace, and reads the JSON that some columns hold, from json.
	Parser
	json bytes.Reader
}

// ReadDatabase adds the events of a file for which IsDatabase holds to t, and finishes t.
func ReadDatabase(f *source.File, t *ingest.Trace) error {
	p := &databaseParser{db: f.Database, Parser: Parser{s: new(jsonscan.Scanner), trace: newRecords(t)}}
	var processes []*processParser
	for _, set := range tableSets(p.db) {
		if p.db.Err() != nil || !t.ReserveProcess() {
			break
		}
		processes = append(processes, p.describe(set))
		p.db.CloseTables()
	}
	p.alignHosts(processes)
	for _, process := range processes {
		process.readEvents()
		p.db.CloseTables()
	}
	if err := p.db.Err(); err != nil {
		return err
	}
	if f.Interrupted {
		p.unfinished = "its -journal file shows that its writer has not finished"
	}
	if t.Empty() && p.unfinished == "" {
		t.Notice(tracing.NoticeNotRecorded,
			"rocprofv3's database has no records: if its process did use a GPU, run rocprofv3 with --runtime-trace.")
	}
	p.trace.finishProcesses()
	if p.unfinished != "" {
		return t.Finish(fmt.Errorf("%s: %w", p.unfinished, io.ErrUnexpectedEOF))
	}
	return t.Finish(nil)
}

// scan returns a Scanner at the JSON object in a row's column extdata. Null reads as an empty object.
func (p *databaseParser) scan(row *database.Table) *jsonscan.Scanner {
	text := row.Text("extdata")
	if len(text) == 0 {
		text = []byte("{}")
	}
	p.json.Reset(text)
	p.s.Reset(&p.json)
	return p.s
}

// endScan fails the reading if what scan gave was not sound.
func (p *databaseParser) endScan(row *database.Table) {
	if err := p.s.Err(); err != nil {
		p.db.Fail(fmt.Errorf("the JSON in the column extdata of %s is damaged: %v", row.Name, err))
	}
}

// alignHosts places each host's events to begin with those of the others, as load.Merge does for
// separate files. Each host's clock counts from its own boot.
func (p *databaseParser) alignHosts(processes []*processParser) {
	firsts := map[string]uint64{}
	for _, process := range processes {
		firsts[process.host()] = 0
	}
	if len(firsts) < 2 {
		return
	}
	for _, process := range processes {
		firsts[process.host()] = earlier(firsts[process.host()], process.firstTime())
		p.db.CloseTables()
	}
	latest := slices.Max(slices.Collect(maps.Values(firsts)))
	for _, process := range processes {
		process.shift = latest - firsts[process.host()]
	}
	p.trace.Notice(tracing.NoticeEstimated,
		"The database has several hosts and no wall clock, so each host's events are placed to begin with the others'.")
}

// earlier takes zero for no time.
func earlier(a, b uint64) uint64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// checkVersion refuses the schemas that keep times and places in other tables.
func (p *processParser) checkVersion() {
	table := p.table("metadata")
	for table.Next() {
		if string(table.Text("tag")) != "schema_version" {
			continue
		}
		version := string(table.Text("value"))
		if major, _, _ := strings.Cut(version, "."); major != "3" {
			p.db.Fail(ingest.Foreign(fmt.Sprintf("a rocpd database of schema %.20q, and gpuprof reads schema 3: "+
				"run rocprofv3 with --output-format json, or rocpd convert -i FILE.db --output-format csv", version)))
		}
	}
}
