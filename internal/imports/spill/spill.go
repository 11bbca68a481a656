// Package spill sorts more records than fit in memory.
package spill

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// Key orders records. Those with equal keys keep the order in which they were added.
type Key [3]uint64

func (k *Key) compare(o *Key) int {
	for i := range k {
		if k[i] != o[i] {
			return cmp.Compare(k[i], o[i])
		}
	}
	return 0
}

const (
	runRecords = 1 << 14 // held in memory
	readBytes  = 1 << 20 // of buffers, shared by the runs that are being merged
	headBytes  = 3*8 + 1 // a key and a length, before each record in the file
)

type entry struct {
	key        Key
	start, end uint32 // in Sorter.data
}

// Sorter takes records, and after Sort gives them back in order. Past runRecords of
// them it writes sorted runs to a temporary file. The zero value is ready.
type Sorter struct {
	entries []entry
	data    []byte

	file *os.File
	// named is set where an open file can't be unlinked, as on Windows.
	named bool
	out   *bufio.Writer
	ends  []int64 // of the runs in file
	runs  runs
	// taken says that Next has returned the first run's record.
	taken bool
	err   error
}

// Add copies a record of at most 255 bytes.
func (s *Sorter) Add(key Key, record []byte) {
	if len(s.entries) == runRecords {
		s.flush()
	}
	s.entries = append(s.entries, entry{key, uint32(len(s.data)), uint32(len(s.data) + len(record))})
	s.data = append(s.data, record...)
}

// Err returns the first failure of the temporary file.
func (s *Sorter) Err() error {
	if s.err != nil {
		return fmt.Errorf("sort events in a temporary file (TMPDIR chooses its folder): %w", s.err)
	}
	return nil
}

func (s *Sorter) sortEntries() {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if order := a.key.compare(&b.key); order != 0 {
			return order
		}
		return cmp.Compare(a.start, b.start)
	})
}

func (s *Sorter) flush() {
	defer func() { s.entries, s.data = s.entries[:0], s.data[:0] }()
	if s.file == nil && s.err == nil {
		if s.file, s.err = os.CreateTemp("", "gpuprof-sort-"); s.err == nil {
			s.named, s.out = os.Remove(s.file.Name()) != nil, bufio.NewWriterSize(s.file, 64<<10)
		}
	}
	if s.err != nil {
		return
	}
	s.sortEntries()
	var end int64
	if len(s.ends) > 0 {
		end = s.ends[len(s.ends)-1]
	}
	for _, e := range s.entries {
		b := s.out.AvailableBuffer()
		for _, part := range e.key {
			b = binary.LittleEndian.AppendUint64(b, part)
		}
		b = append(append(b, byte(e.end-e.start)), s.data[e.start:e.end]...)
		_, _ = s.out.Write(b) // Flush reports the error.
		end += int64(len(b))
	}
	s.ends, s.err = append(s.ends, end), s.out.Flush()
}

// Sort ends the adding.
func (s *Sorter) Sort() {
	if s.file == nil {
		s.sortEntries()
		return
	}
	s.flush()
	s.entries, s.data, s.out = nil, nil, nil
}

// Next returns a record that is valid until the following call. After the last, or
// after a failure, it returns false and lets go of the file.
func (s *Sorter) Next() ([]byte, bool) {
	if s.err == nil && len(s.entries) > 0 {
		e := s.entries[0]
		s.entries = s.entries[1:]
		return s.data[e.start:e.end], true
	}
	if !s.taken {
		s.openRuns()
	} else if len(s.runs) > 0 {
		if s.advance(s.runs[0]) {
			heap.Fix(&s.runs, 0)
		} else {
			heap.Pop(&s.runs)
		}
	}
	if s.taken = true; s.err != nil || len(s.runs) == 0 {
		s.Close()
		return nil, false
	}
	return s.runs[0].record, true
}

func (s *Sorter) openRuns() {
	var start int64
	for i, end := range s.ends {
		size := min(max(readBytes/len(s.ends), 1<<10), 32<<10)
		r := &run{in: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), size), index: i}
		if start = end; s.advance(r) {
			heap.Push(&s.runs, r)
		}
	}
}

func (s *Sorter) advance(r *run) bool {
	b, err := r.in.Peek(headBytes)
	if err == io.EOF && len(b) == 0 {
		return false
	}
	if err == nil {
		b, err = r.in.Peek(headBytes + int(b[headBytes-1]))
	}
	if err != nil {
		s.err = err
		return false
	}
	for i := range r.key {
		r.key[i] = binary.LittleEndian.Uint64(b[8*i:])
	}
	r.record = b[headBytes:]
	_, _ = r.in.Discard(len(b)) // They are buffered.
	return true
}

// Close drops all records.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed.
		if s.named {
			_ = os.Remove(s.file.Name())
		}
	}
	*s = Sorter{err: s.err}
}

// A run is a sorted part of the file, at its next record.
type run struct {
	in     *bufio.Reader
	index  int
	key    Key
	record []byte
}

type runs []*run

func (r runs) Len() int      { return len(r) }
func (r runs) Swap(i, j int) { r[i], r[j] = r[j], r[i] }
func (r *runs) Push(x any)   { *r = append(*r, x.(*run)) }

func (r runs) Less(i, j int) bool {
	order := r[i].key.compare(&r[j].key)
	return order < 0 || order == 0 && r[i].index < r[j].index
}

func (r *runs) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
