//go:build rocm && linux && cgo

package library

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
)

const (
	// DefinitionsVariable names the folder of the SDK's definitions of counters, or from 1.3 on a list of folders.
	DefinitionsVariable = "ROCPROFILER_METRICS_PATH"

	// The SDK's file of definitions has its later name from the version firstWithConfig on.
	earlierDefinitions = "counter_defs.yaml"
	laterDefinitions   = "config.yaml"
	firstWithConfig    = 10300
)

func definitionsRemedy(file string) string {
	return "install all of rocprofiler-sdk, or name the folder of its " + file + " in " + DefinitionsVariable
}

// CheckDefinitions fails if the SDK would not find its definitions of counters. It must come before
// any call about counters or thread trace, in which the SDK would then abort the process.
func (l *Library) CheckDefinitions() error {
	obstacle, file := uint64(wire.ObstacleNoDefinitions), earlierDefinitions
	if l.Version >= firstWithConfig {
		obstacle, file = wire.ObstacleNoConfig, laterDefinitions
	}
	missing, err := l.hasObstacle(obstacle)
	if missing {
		return Unavailable("%s has no definitions of counters: %s", l.SDK.Path, definitionsRemedy(file))
	}
	return err
}

// findDefinitions returns the path of a file of any release. It loads the SDK only if the variable leads to none.
func findDefinitions() (string, error) {
	folders := filepath.SplitList(os.Getenv(DefinitionsVariable))
	if path := definitionsIn(folders); path != "" {
		return path, nil
	}
	sdk, err := find()
	if err != nil && len(folders) == 0 {
		return "", err
	}
	if err == nil {
		folders = append(folders, installedDefinitions(sdk.Path))
	}
	if path := definitionsIn(folders); path != "" {
		return path, nil
	}
	return "", Unavailable("found no definitions of counters in %s: %s", strings.Join(folders, ", "),
		definitionsRemedy(laterDefinitions+" or "+earlierDefinitions))
}

func installedDefinitions(sdk string) string {
	if resolved, err := filepath.EvalSymlinks(sdk); err == nil {
		sdk = resolved
	}
	return filepath.Join(filepath.Dir(sdk), "../share/rocprofiler-sdk")
}

// definitionsIn returns "" if none of the folders has a file of definitions.
func definitionsIn(folders []string) string {
	for _, folder := range folders {
		for _, name := range []string{laterDefinitions, earlierDefinitions} {
			path := filepath.Join(folder, name)
			if _, err := os.Stat(path); err == nil && folder != "" {
				return path
			}
		}
	}
	return ""
}
