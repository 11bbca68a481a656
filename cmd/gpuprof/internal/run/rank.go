//go:build (cupti || rocm) && linux && cgo

package run

import "strconv"

// rankVariables are those in which launchers give a process its place in the whole
// job. One launcher often starts another, so the innermost comes first.
var rankVariables = [...]string{
	"RANK",                 // torchrun, DeepSpeed
	"OMPI_COMM_WORLD_RANK", // Open MPI
	"PMI_RANK",             // MPICH, Intel MPI
	"PMIX_RANK",
	"SLURM_PROCID",
}

// rankOf returns the first rank that a process's environment holds.
func rankOf(getenv func(string) string) (rank uint32, ok bool) {
	for _, name := range rankVariables {
		if n, err := strconv.ParseUint(getenv(name), 10, 32); err == nil {
			return uint32(n), true
		}
	}
	return 0, false
}
