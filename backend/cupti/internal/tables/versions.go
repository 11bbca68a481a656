package tables

import (
	"fmt"

	"github.com/gpuprof/gpuprof/internal/abi"
)

// What cuptiGetVersion says. From 13.0, the number spells the release.
const (
	Version129 = 27 // and 28
	Version13  = 130000
	Version131 = 130100
	Version132 = 130200
)

// ViewOf returns the tables for a library that reports version.
func ViewOf(version uint32) (abi.View, error) {
	view, ok := ABI.Select(version)
	if !ok {
		return view, fmt.Errorf("CUPTI version %d is older than %s, the oldest supported release", version,
			ABI.Releases[0].Name)
	}
	return view, nil
}

// NameOf names the release that has a version, for the user.
func NameOf(version uint32) string {
	view, _ := ABI.Select(version)
	switch {
	case view.Exact:
		return view.Release.Name
	case version >= Version13:
		return fmt.Sprintf("%d.%d", version/10000, version/100%100)
	}
	return fmt.Sprintf("API version %d", version)
}
