//go:build cupti && linux && cgo

package doctor

import (
	"io/fs"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

// match returns the pattern's first group in a file, or "".
func match(root fs.FS, path, pattern string) string {
	text, _ := fs.ReadFile(root, path) // what cannot be read matches nothing
	if groups := regexp.MustCompile(pattern).FindSubmatch(text); groups != nil {
		return string(groups[1])
	}
	return ""
}

// nvidiaModule returns the kernel module's release, or "".
func nvidiaModule(root fs.FS) string {
	return match(root, "proc/driver/nvidia/version", `NVRM version:.*? (\d+\.[\d.]+) `)
}

// nvidiaPermission says whether the driver would let this user read hardware
// counters. Tracing needs no permission, so a refusal is only a warning.
func nvidiaPermission(root fs.FS) Finding {
	const (
		params = "proc/driver/nvidia/params"
		allow  = "only for hardware counters: run as the host's root or with CAP_SYS_ADMIN, " +
			"or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"
	)
	switch match(root, params, `(?m)^RmProfilingAdminOnly: *(\d+)`) {
	case "":
		return found(Unknown, "who may read hardware counters: /%s is absent, or lacks RmProfilingAdminOnly", params)
	case "0":
		return found(OK, "the driver lets every user read hardware counters")
	}
	const restricted = "the driver keeps hardware counters for administrators"
	capabilities, err := strconv.ParseUint(match(root, "proc/self/status", `(?m)^CapEff:\s*(\w+)`), 16, 64)
	// Only the first user namespace maps every id to itself. A kernel without namespaces has no map.
	ids := match(root, "proc/self/uid_map", `(?s)(.+)`)
	contained := ids != "" && !regexp.MustCompile(`^\s*0\s+0\s+4294967295\s*$`).MatchString(ids)
	switch {
	case err != nil:
		return found(Unknown, "%s, and /proc/self/status does not give this user's capabilities", restricted)
	case contained:
		return found(Warning, "%s, and capabilities within a user namespace do not count", restricted).withRemedy(allow)
	case capabilities&(1<<unix.CAP_SYS_ADMIN) != 0:
		return found(OK, "%s, and this user has CAP_SYS_ADMIN", restricted)
	case capabilities&(1<<unix.CAP_PERFMON) != 0:
		return found(Unknown, "%s, and this user has CAP_PERFMON, which not every driver accepts", restricted).
			withRemedy(allow)
	}
	return found(Warning, "%s, and this user lacks CAP_SYS_ADMIN", restricted).withRemedy(allow)
}
