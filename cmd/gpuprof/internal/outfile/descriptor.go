package outfile

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/gpuprof/gpuprof/internal/realpath"
)

// A descriptor is a file that a process has open, named as in /dev/fd/1.
type descriptor struct {
	number int
	// ours says that the process is this one.
	ours bool
}

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

var descriptorPath = regexp.MustCompile(`^(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d+)$`)

// descriptorOf follows links, such as /dev/stdout, until it comes to a descriptor. It goes one
// link at a time, because on Linux a descriptor is itself a link to the file that is open.
func descriptorOf(path string) (descriptor, bool) {
	for range maxLinks {
		dir, name := filepath.Split(path)
		dir, err := realpath.Of(dir)
		if err != nil {
			break
		}
		path = filepath.Join(dir, name)
		if m := descriptorPath.FindStringSubmatch(path); m != nil {
			number, err := strconv.Atoi(m[2])
			self, _ := os.Readlink("/proc/self") // /proc may number processes as another namespace does
			return descriptor{number, m[1] == "" || m[1] == self}, err == nil
		}
		path, err = os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path // Join would take .. before it follows links
		}
	}
	return descriptor{}, false
}

// open returns a file that writes where the descriptor does, and so keeps what was written there.
func (d descriptor) open(path string) (*os.File, error) {
	if !d.ours {
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	}
	return duplicate(d.number, path)
}
