package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressDelay keeps the bar from flashing up for short work.
const progressDelay = 300 * time.Millisecond

// progress shows how much of some files has been read. A nil one shows nothing.
type progress struct {
	terminal    io.Writer
	from        time.Time
	done, total int64 // bytes; total is -1 if a file has no size
	events      int64
	counting    bool // the bar shows events
	bar         *progressbar.ProgressBar
	cleared     bool
}

// newProgress returns nil unless stderr is a terminal.
func newProgress(stderr io.Writer, paths []string) *progress {
	if _, isTerminal := terminalWidth(stderr); !isTerminal {
		return nil
	}
	p := &progress{terminal: stderr, from: time.Now().Add(progressDelay)}
	for _, path := range paths {
		info, err := os.Stat(path)
		if path == stdinPath || err != nil || !info.Mode().IsRegular() {
			p.total = -1
			break
		}
		p.total += info.Size()
	}
	return p
}

// watchedFile is a reader of a file that advances the bar.
type watchedFile struct {
	file     *os.File
	progress *progress
	done     int // bytes
	// jumps says that it is read out of order, as a database is.
	jumps bool
}

func (f *watchedFile) Name() string               { return f.file.Name() }
func (f *watchedFile) Stat() (os.FileInfo, error) { return f.file.Stat() }

func (f *watchedFile) Read(b []byte) (int, error) {
	n, err := f.file.Read(b)
	f.add(n)
	return n, err
}

func (f *watchedFile) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(b, offset)
	f.jumps = true
	f.add(n)
	return n, err
}

// finish counts the parts of a database that were not needed.
func (f *watchedFile) finish() {
	if info, err := f.Stat(); f.jumps && err == nil {
		f.add(int(info.Size()) - f.done)
	}
}

func (f *watchedFile) add(n int) {
	if f.progress != nil {
		f.done += n
		f.progress.addBytes(n)
	}
}

func (p *progress) addBytes(n int) {
	p.done += int64(n)
	if p.due() && !p.counting {
		p.show(p.done, p.total, progressbar.OptionSetDescription("gpuprof: reading"),
			progressbar.OptionShowBytes(p.total < 0))
	}
}

// addEvents counts events, and shows that count in place of the bar once all bytes are read.
// Another tool's file is read whole before its first event comes.
func (p *progress) addEvents(n int) {
	if p == nil {
		return
	}
	p.events += int64(n)
	if !p.due() || p.total < 0 || p.done < p.total {
		return
	}
	if !p.counting {
		p.erase()
		p.counting = true
	}
	p.show(p.events, -1, progressbar.OptionSetDescription("gpuprof: events"), progressbar.OptionShowCount(),
		progressbar.OptionShowTotalBytes(false))
}

func (p *progress) due() bool { return !p.cleared && !time.Now().Before(p.from) }

// show makes the bar if there is none, or a spinner if total is -1, and sets it.
func (p *progress) show(done, total int64, options ...progressbar.Option) {
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, append(options,
			progressbar.OptionSetWriter(p.terminal),
			progressbar.OptionSetWidth(24),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0), // or it starts a goroutine
		)...)
	}
	_ = p.bar.Set64(done) // it is only progress
}

// erase takes the bar off the terminal until it next advances.
func (p *progress) erase() {
	if p != nil && p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// clear takes the bar off the terminal for good.
func (p *progress) clear() {
	if p != nil {
		p.erase()
		p.cleared = true
	}
}
