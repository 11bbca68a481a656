//go:build rocm && linux && cgo

package library

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// visibleToHIP returns the GPUs that HIP sees, in the order of its ordinals. It takes all of them in the driver's
// order. The SDK's own answer has no order, and differs from HIP's for a list with a wrong entry.
func visibleToHIP(gpus []GPU, getenv func(string) string) []GPU {
	byROCr := getenv("ROCR_VISIBLE_DEVICES")
	byHIP := cmp.Or(getenv("HIP_VISIBLE_DEVICES"), getenv("CUDA_VISIBLE_DEVICES"))
	if byROCr != "" {
		gpus = pick(gpus, strings.ReplaceAll(byROCr, " ", ""), true)
	}
	if byHIP != "" {
		gpus = pick(gpus, byHIP, false)
	}
	for i := range gpus {
		gpus[i].Ordinal = uint32(i)
	}
	return gpus
}

// pick returns the GPUs of a list of indexes and beginnings of UUIDs. The list ends at an entry that names none.
func pick(gpus []GPU, list string, endsAtRepeat bool) (picked []GPU) {
	for entry := range strings.SplitSeq(list, ",") {
		i, err := strconv.Atoi(entry)
		if err != nil {
			i = slices.IndexFunc(gpus, func(g GPU) bool {
				return len(entry) > len("GPU-") && strings.HasPrefix(strings.ToUpper(g.UUID), strings.ToUpper(entry))
			})
		}
		if i < 0 || i >= len(gpus) {
			break
		}
		if !slices.Contains(picked, gpus[i]) {
			picked = append(picked, gpus[i])
		} else if endsAtRepeat {
			break
		}
	}
	return picked
}
