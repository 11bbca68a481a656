package layering

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

// Checking types from source is much faster than compiling for another system.
func TestEverythingTypeChecksOnOtherSystems(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	for system, architecture := range map[string]string{"linux": "arm64", "darwin": "arm64", "windows": "amd64"} {
		all, err := packages.Load(&packages.Config{
			Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps |
				packages.NeedSyntax | packages.NeedTypes,
			Env:        append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture),
			BuildFlags: []string{"-tags=cupti,rocm"},
		}, module+"...")
		require.NoError(t, err)
		require.NotEmpty(t, all)
		for p := range packages.Postorder(all) {
			assert.Empty(t, p.Errors, "%s on %s", p.PkgPath, system)
		}
	}
}
