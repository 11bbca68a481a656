package session

import "golang.org/x/sys/unix"

// now reads the clock that every recording uses.
func now() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &t) // every kernel that Go supports has it
	return t.Nano()
}
