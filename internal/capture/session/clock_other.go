//go:build !linux

package session

import "time"

// Only tests record off Linux.
func now() int64 { return time.Now().UnixNano() }
