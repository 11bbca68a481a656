package release

import "strings"

const (
	StallPrefix     = "smsp__pcsamp_warps_issue_stalled_"
	NotIssuedSuffix = "_not_issued"
)

type StallReason struct {
	Name      string
	NotIssued bool
}

// stallNamed reports false for the counts that CUPTI lists among the reasons.
func StallNamed(native string) (r StallReason, ok bool) {
	r.Name, ok = strings.CutPrefix(native, StallPrefix)
	r.Name, r.NotIssued = strings.CutSuffix(r.Name, NotIssuedSuffix)
	return r, ok
}

// passDuration is how long a replayed kernel took in one pass, in nanoseconds. Its
// record's times cover all the passes, and the saving and restoring of memory.
const PassDuration = "gpu__time_duration.sum"
