package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/cheader"
	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/emit"
	"github.com/gpuprof/gpuprof/gen/internal/output"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/gen/internal/usage"
)

// A generator runs the two stages for one SDK in one checkout.
type generator struct {
	root     string
	profile  *profile.Profile
	desc     *description.Description
	descFile string
	out      io.Writer
}

// open reads the SDK's description, which need not exist yet.
func open(root string, p *profile.Profile, out io.Writer) (*generator, error) {
	g := &generator{root: root, profile: p, descFile: filepath.Join(root, "gen", "abi", p.Name+".abi"), out: out}
	text, err := os.ReadFile(g.descFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if g.desc, err = description.Parse(g.descFile, text); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *generator) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(g.out, format, args...) // a closed terminal must not stop the work
}

// add is the first stage.
func (g *generator) add(dirs []string, replace bool) error {
	merged, err := g.merge(dirs, replace)
	if err != nil || !merged {
		return err
	}
	if err := output.WriteFile(g.descFile, g.desc.Marshal()); err != nil {
		return err
	}
	g.printf("\nNow run \"go generate ./...\".\n")
	return nil
}

// merge puts the release in dirs into the description in memory, and prints
// what it changes. It reports false for one that is described already.
func (g *generator) merge(dirs []string, replace bool) (bool, error) {
	source, err := cheader.Open(g.profile, dirs)
	if err != nil {
		return false, err
	}
	id, err := source.Identify()
	if err != nil {
		return false, err
	}
	if i := g.desc.Index(id.Name); i >= 0 && !replace {
		g.printf("%s %s is already described.\n", g.profile.Title, id.Name)
		if described := g.desc.Releases[i].Version; described != id.Version {
			g.printf("These headers are version %d and those were %d: \"add -replace\" takes these instead.\n",
				id.Version, described)
		}
		return false, nil
	}
	release, err := source.Read()
	if err != nil {
		return false, fmt.Errorf("%s %s: %w", g.profile.Title, id.Name, err)
	}
	if err := g.report(release); err != nil {
		return false, err
	}
	return true, catalog.Add(g.profile, g.desc, release)
}

// emit is the second stage.
func (g *generator) emit() error {
	merged, err := g.mergeInstalled()
	if err != nil {
		return err
	}
	c, err := catalog.New(g.profile, g.desc)
	if err != nil {
		return err
	}
	used, err := usage.Selectors(g.root, g.profile.Dir)
	if err != nil {
		return err
	}
	files, err := emit.Render(c, used)
	if err != nil {
		return err
	}
	if err := output.Replace(g.root, files); err != nil || !merged {
		return err
	}
	return output.WriteFile(g.descFile, g.desc.Marshal())
}

// mergeInstalled merges the SDK that the environment names. Many machines have
// that variable set for other reasons, so an SDK of no use is only a notice.
func (g *generator) mergeInstalled() (bool, error) {
	headers := g.profile.Headers
	home := os.Getenv(headers.Env)
	if home == "" {
		return false, nil
	}
	var dirs []string
	for _, pattern := range headers.Dirs {
		matches, err := fs.Glob(os.DirFS(home), pattern)
		if err != nil {
			return false, fmt.Errorf("folder pattern %q: %w", pattern, err)
		}
		for _, match := range matches {
			dirs = append(dirs, filepath.Join(home, match))
		}
	}
	if len(dirs) == 0 {
		g.printf("Ignoring %s: %s has no include folder.\n", headers.Env, home)
		return false, nil
	}
	merged, err := g.merge(dirs, false)
	switch {
	case errors.Is(err, cheader.ErrNoHeaders), errors.Is(err, profile.ErrTooOld):
		g.printf("Ignoring %s: %v.\n", headers.Env, err)
		return false, nil
	case err != nil:
		return false, fmt.Errorf("%w (unset %s to regenerate without it)", err, headers.Env)
	}
	return merged, nil
}
