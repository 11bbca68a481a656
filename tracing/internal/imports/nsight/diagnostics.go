package nsight

import (
	"fmt"
	"regexp"

	"github.com/gpuprof/gpuprof/tracing"
)

// What Nsight Systems writes where it has lost records, and where it may have. It writes the
// latter for most sessions that end before their program does.
var (
	lostRecords = regexp.MustCompile(`CUPTI events dropped: [1-9]|CUPTI dropped [1-9]|Couldn't allocate CUPTI buf`)
	mayHaveLost = regexp.MustCompile(`Not all CUDA events might have been collected|Some CUPTI events might be missing`)
)

// readDiagnostics passes on what Nsight Systems says of its losses.
func (p *parser) readDiagnostics() {
	table := p.db.Table("DIAGNOSTIC_EVENT")
	usesGPU := map[globalID]bool{}
	for key := range p.used {
		usesGPU[p.ids[key.process]] = true
	}
	for table.Next() {
		id, named := table.NullInt("globalPid")
		// It warns of every helper process too.
		matters := !named || len(usesGPU) == 0 || usesGPU[globalID(id).process()]
		message := table.Text("text")
		switch {
		case lostRecords.Match(message) && !p.trace.LostEvents:
			p.trace.LostEvents = true
			p.trace.Notice(tracing.NoticeIncomplete, fmt.Sprintf("Nsight Systems lost records: %.200q", message))
		case matters && mayHaveLost.Match(message):
			p.trace.Notice(tracing.NoticeNotRecorded,
				"Nsight Systems warns that it may not have collected all CUDA events.")
		}
	}
}
