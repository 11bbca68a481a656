package ingest

import "regexp"

// A role is what a call of a vendor's API means for the launches around it.
type role uint8

const (
	otherCall role = iota + 1
	// launchCall always makes work when it succeeds. A copy's call does not: an empty or
	// a small copy can leave no record.
	launchCall
	beginCapture
	endCapture
	waitForDevice
	waitForStream
	// fetchError asks whether the thread's last call failed, and describeError for an error's text.
	fetchError
	describeError
)

// roleNames allow for suffixes, such as ExC, _v2 and _ptsz.
var roleNames = map[role]*regexp.Regexp{
	launchCall: regexp.MustCompile(`^(cu|hip)\w*` +
		`(Launch(Cooperative|Multi)?Kernel|GraphLaunch|Launch(Grid|ByPtr|$|_))`),
	beginCapture:  regexp.MustCompile(`^(cu|cuda|hip)StreamBeginCapture`),
	endCapture:    regexp.MustCompile(`^(cu|cuda|hip)StreamEndCapture`),
	waitForDevice: regexp.MustCompile(`^(cu|cuda|hip)(Device|Ctx|Thread)Synchronize`),
	waitForStream: regexp.MustCompile(`^(cu|cuda|hip)StreamSynchronize`),
	fetchError:    regexp.MustCompile(`^(cuda|hip|hipExt)(Get|PeekAt)LastError`),
	describeError: regexp.MustCompile(`^(cu|cuda|hip|hipDrv)GetError(String|Name)`),
}

// roleOf returns the role of a Runtime or Driver record.
func (t *Trace) roleOf(call *Record) role {
	for int(call.Operation) >= len(t.roles) {
		t.roles = append(t.roles, 0)
	}
	known := &t.roles[call.Operation]
	if *known != 0 {
		return *known
	}
	*known = otherCall
	for role, pattern := range roleNames {
		if pattern.MatchString(t.String(call.Operation)) {
			*known = role
		}
	}
	return *known
}
