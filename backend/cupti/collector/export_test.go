//go:build cupti && linux && cgo

package collector

// SpooledBy returns how many bytes f adds to the spool, between recordings.
func SpooledBy(f func()) int {
	theWatcher.mu.Lock()
	defer theWatcher.mu.Unlock()
	before := loaded.ring.Backlog()
	f()
	return loaded.ring.Backlog() - before
}

// PanicInTheWatcher does what a fault in reading the spool between recordings would.
func PanicInTheWatcher() {
	theWatcher.mu.Lock()
	defer theWatcher.mu.Unlock()
	defer theWatcher.survive(loaded.ring)
	panic("out of range")
}
