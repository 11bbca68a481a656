package release

import "strings"

// CUPTI's name for a stall reason is this prefix, the reason, and perhaps this suffix.
const (
	StallPrefix     = "smsp__pcsamp_warps_issue_stalled_"
	NotIssuedSuffix = "_not_issued"
)

// A StallReason is one count of PC sampling. With NotIssued, it counts only the samples at which no warp issued.
type StallReason struct {
	Name      string
	NotIssued bool
}

// StallNamed parses one of CUPTI's names. It reports false for the totals that CUPTI lists among the reasons.
func StallNamed(native string) (r StallReason, ok bool) {
	r.Name, ok = strings.CutPrefix(native, StallPrefix)
	r.Name, r.NotIssued = strings.CutSuffix(r.Name, NotIssuedSuffix)
	return r, ok
}

// PassDuration is how long a replayed kernel took in one pass, in nanoseconds.
const PassDuration = "gpu__time_duration.sum"
