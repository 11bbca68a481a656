// Listapi writes the exported API of the module's public packages into a folder,
// as text, so that a change to the API shows in review.
//
// "go generate ./..." runs it after the generators of the backends, since it goes
// through the folders in the order of their names.
package main

//go:generate go run . ../../api

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/gpuprof/gpuprof/"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: listapi FOLDER")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal("listapi: ", err)
	}
}

func run(folder string) error {
	files, err := listModule("")
	if err != nil {
		return err
	}
	tagged, err := listModule("cupti,rocm")
	if err != nil {
		return err
	}
	if !maps.Equal(files, tagged) {
		return fmt.Errorf("the API must not depend on build tags, but it does in %s", differing(files, tagged))
	}
	return replace(folder, files)
}

// listModule returns the text of each file of the listing, by the file's name.
func listModule(tags string) (map[string]string, error) {
	public, err := publicPackages(tags)
	if err != nil {
		return nil, err
	}
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes, BuildFlags: []string{"-tags=" + tags}}
	loaded, err := packages.Load(config, public...)
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the packages do not compile")
	}
	files := map[string]string{}
	for _, p := range loaded {
		name := strings.ReplaceAll(strings.TrimPrefix(p.PkgPath, module), "/", "-")
		header := "# " + p.PkgPath + `, listed by "go generate ./...". Do not edit.` + "\n"
		written, generated := listPackage(p.Fset, p.Types)
		files[name+".txt"] = header + written
		if generated != "" {
			files[name+".vendor.txt"] = header + generated
		}
	}
	return files, nil
}

// publicPackages returns the paths of the packages that are for other modules to import.
func publicPackages(tags string) (paths []string, err error) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedFiles, BuildFlags: []string{"-tags=" + tags}}
	all, err := packages.Load(config, module+"...")
	for _, p := range all {
		isTestSupport := strings.HasPrefix(p.PkgPath, module+"test/")
		if len(p.GoFiles) > 0 && p.Name != "main" && !isInternal(p.PkgPath) && !isTestSupport {
			paths = append(paths, p.PkgPath)
		}
	}
	return paths, err
}

// differing returns the names of the files that are not the same in both listings.
func differing(a, b map[string]string) (names []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for name := range both {
		if a[name] != b[name] {
			names = append(names, name)
		}
	}
	return names
}

// replace writes the files, and removes those of packages that are gone.
func replace(folder string, files map[string]string) error {
	old, err := filepath.Glob(filepath.Join(folder, "*.txt"))
	for _, path := range old {
		if files[filepath.Base(path)] == "" {
			err = errors.Join(err, os.Remove(path))
		}
	}
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	return err
}
