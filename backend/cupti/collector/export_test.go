//go:build cupti && linux && cgo

package collector

import (
	"errors"

	"github.com/gpuprof/gpuprof/internal/capture/session"
)

// SpooledBy returns how many bytes f adds to the spool, between recordings.
func SpooledBy(f func()) (bytes int) {
	session.HubOf(&theCollector).WhileNotReading(func() {
		before := loaded.ring.Backlog()
		f()
		bytes = loaded.ring.Backlog() - before
	})
	return bytes
}

// PanicInTheWatcher does what a fault in reading the spool between recordings would.
func PanicInTheWatcher() {
	session.HubOf(&theCollector).WhileNotReading(func() {
		loaded.ring.Discard()
		theCollector.NewDecoder(nil, errors.New("out of range"))
	})
}
