package doctor

import (
	"fmt"
	"regexp"
	"strings"
)

// Status is how a check went.
type Status string

const (
	OK      Status = "ok"
	Warning Status = "warning" // it works, within a limit that Detail gives
	Failed  Status = "failed"
	Unknown Status = "unknown" // this machine does not tell
	Skipped Status = "skipped" // an earlier check failed
)

// Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	// Detail may have several lines, and may quote a vendor's library.
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

func (f Finding) passed() bool { return f.Status == OK || f.Status == Warning }

func found(status Status, format string, args ...any) Finding {
	return Finding{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) withRemedy(remedy string) Finding {
	f.Remedy = remedy
	return f
}

// Most of gpuprof's errors end in their remedy.
var advice = regexp.MustCompile(`(?s)^(.*)(?:: |\n)((?i:check|free|install|name|run|stop) .*)$`)

func failure(err error) Finding {
	if parts := advice.FindStringSubmatch(err.Error()); parts != nil {
		return found(Failed, "%s", strings.TrimSpace(parts[1])).withRemedy(parts[2])
	}
	return found(Failed, "%v", err)
}
