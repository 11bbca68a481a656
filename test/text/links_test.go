package text

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	pageName    = regexp.MustCompile(`\bdocs/[\w/-]+\.md\b`)
)

// anchors returns the anchors that GitHub gives to a page's headings.
func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

// A target is where a link leads, within the checkout.
type target struct{ file, anchor string }

func targets(name, page string) (all []target) {
	for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		file, anchor, _ := strings.Cut(match[1], "#")
		switch {
		case file == "":
			all = append(all, target{name, anchor})
		case !strings.Contains(file, "://"):
			all = append(all, target{path.Join(path.Dir(name), file), anchor})
		}
	}
	return all
}

func TestLinksResolve(t *testing.T) {
	pages := read(t, ".md")
	for name, page := range pages {
		for _, to := range targets(name, page) {
			if _, err := fs.Stat(checkout, to.file); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, to.file)
			} else if to.anchor != "" && !slices.Contains(anchors(pages[to.file]), to.anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", name, to.file, to.anchor)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	pages := read(t, ".md")
	listed := targets(index, pages[index])
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && name != index {
			assert.Contains(t, listed, target{file: name})
		}
	}
}

func TestCodeNamesOnlyPagesThatExist(t *testing.T) {
	// Scripts and the Makefile have no extension.
	for name, text := range read(t, ".go", ".c", ".h", ".py", ".abi", ".txt", ".txtar", ".golden", "") {
		for _, page := range pageName.FindAllString(text, -1) {
			_, err := fs.Stat(checkout, page)
			assert.NoError(t, err, "named in %s", name)
		}
	}
}
