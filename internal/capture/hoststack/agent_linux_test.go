package hoststack

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	rounds = flag.Int("rounds", 20_000, "how often each of the agent's readers is given wrong memory")
	seed   = flag.Int("seed", 1, "the seed of that memory")
)

func TestTheAgentSurvivesWrongMemory(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil || testing.Short() {
		t.Skip("skipped: needs gcc, and is not short")
	}
	program := filepath.Join(t.TempDir(), "fuzz")
	output, err := exec.Command("gcc", "-O1", "-g", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror", "-I.",
		"-I../spool", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-pthread", "-o", program,
		"testdata/fuzz.c", "unwind.c", "modules.c", "python.c", "known.c", "-ldl").CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, target := range []string{"unwind", "python", "known"} {
		// Older sanitizers cannot cope with all of a newer kernel's address randomisation.
		output, err := exec.Command("setarch", "--addr-no-randomize", program, target, strconv.Itoa(*seed),
			strconv.Itoa(*rounds)).CombinedOutput()
		require.NoError(t, err, "%s: %s", target, output)
		meaningful, err := strconv.Atoi(strings.TrimSpace(string(output)))
		require.NoError(t, err)
		t.Logf("%s: %d of %d rounds got far", target, meaningful, *rounds)
		assert.Greater(t, meaningful, *rounds/20, target)
	}
}
