package display

import (
	"fmt"
	"time"
)

// Time writes a duration with two decimals, in the unit that suits it.
func Time(d time.Duration) string {
	return Scale(float64(d), 1000, "ns", "µs", "ms", "s")
}

// Bytes writes a size in binary units.
func Bytes(n uint64) string {
	return Scale(float64(n), 1024, "B", "KiB", "MiB", "GiB", "TiB")
}

// Scale writes v in the largest unit that leaves at least one of it.
func Scale(v, step float64, units ...string) string {
	if v < step {
		return fmt.Sprintf("%.0f %s", v, units[0])
	}
	const rounding = 0.005
	for ; v+rounding >= step && len(units) > 1; units = units[1:] {
		v /= step
	}
	return fmt.Sprintf("%.2f %s", v, units[0])
}
