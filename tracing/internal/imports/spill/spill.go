// Package spill sorts more records than fit in memory.
package spill

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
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
	runRecords = 1 << 14                     // held in memory
	readBytes  = 1 << 20                     // of buffers, shared by the runs that are being merged
	headBytes  = 3*binary.MaxVarintLen64 + 1 // at most: a key and a length, before each record in the file
	maxRecord  = 255                         // bytes

	// Up to maxLarge runs have buffers of largeBytes, beyond their share of readBytes.
	maxLarge, largeBytes = 16, 32 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new(make([]byte, largeBytes)) }}

type entry struct {
	key        Key
	start, end uint32 // in batch.data
}

// A batch is records in memory.
type batch struct {
	entries []entry
	data    []byte
}

// Sorter takes records, and after Sort gives them back in order. Past runRecords of
// them it writes sorted runs to a temporary file. The zero value is ready.
type Sorter struct {
	batch
	// writing is the batch before. Another goroutine is writing it until written, if set, has
	// given the result. Meanwhile out and ends are that goroutine's.
	writing batch
	written chan error

	file  *File
	out   *bufio.Writer
	ends  []int64 // of the runs in file
	runs  runs
	large int // runs that have a large buffer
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

func (b *batch) sort() {
	slices.SortFunc(b.entries, func(a, b entry) int {
		if order := a.key.compare(&b.key); order != 0 {
			return order
		}
		return cmp.Compare(a.start, b.start)
	})
}

// write writes a batch as a sorted run. Of each key it writes the bits that differ from the last.
func (s *Sorter) write(b batch) error {
	b.sort()
	var last Key
	for _, e := range b.entries {
		bytes := s.out.AvailableBuffer()
		for i, part := range e.key {
			bytes = binary.AppendUvarint(bytes, part^last[i])
		}
		bytes = append(append(bytes, byte(e.end-e.start)), b.data[e.start:e.end]...)
		_, _ = s.out.Write(bytes) // Flush reports the error.
		last = e.key
	}
	err := s.out.Flush()
	end, seekErr := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return cmp.Or(err, seekErr)
}

// flush has another goroutine write the records so far, while more are added.
func (s *Sorter) flush() {
	s.wait()
	if s.file == nil && s.err == nil {
		s.file, s.err = NewFile()
		s.out = bufio.NewWriterSize(s.file, 64<<10)
	}
	s.batch, s.writing = batch{s.writing.entries[:0], s.writing.data[:0]}, s.batch
	if s.err == nil {
		s.written = make(chan error, 1)
		go func() { s.written <- s.write(s.writing) }()
	}
}

// wait returns when no run is being written.
func (s *Sorter) wait() {
	if s.written != nil {
		s.err, s.written = <-s.written, nil
	}
}

// Sort ends the adding.
func (s *Sorter) Sort() {
	if s.file == nil {
		s.sort()
		return
	}
	s.flush()
	s.wait()
	s.batch, s.writing, s.out = batch{}, batch{}, nil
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
	s.taken = true
	if s.err != nil || len(s.runs) == 0 {
		s.Close()
		return nil, false
	}
	return s.runs[0].record, true
}

func (s *Sorter) openRuns() {
	var start int64
	for i, end := range s.ends {
		size := min(max(readBytes/len(s.ends), 1<<10), largeBytes)
		r := &run{buffer: make([]byte, size), index: i, next: start, end: end}
		start = end
		if s.advance(r) {
			heap.Push(&s.runs, r)
		}
	}
}

func (s *Sorter) advance(r *run) bool {
	if len(r.unread) < headBytes+maxRecord && r.next < r.end && !s.refill(r) {
		return false
	}
	b := r.unread
	if len(b) == 0 {
		if r.large {
			s.large--
			largeBuffers.Put(&r.buffer)
		}
		return false
	}
	for i := range r.key {
		change, size := binary.Uvarint(b)
		r.key[i], b = r.key[i]^change, b[size:]
	}
	end := 1 + int(b[0])
	r.record, r.unread = b[1:end], b[end:]
	return true
}

// refill reads more of a run. Most files are nearly in order, so that few runs are read at
// any time. Those get large buffers, which keeps the number of reads in proportion to the file.
func (s *Sorter) refill(r *run) bool {
	if r.record != nil && len(r.buffer) < largeBytes && s.large < maxLarge {
		r.buffer, r.large = *largeBuffers.Get().(*[]byte), true
		s.large++
	}
	kept := copy(r.buffer, r.unread)
	size := int(min(int64(len(r.buffer)-kept), r.end-r.next))
	_, s.err = s.file.ReadAt(r.buffer[kept:kept+size], r.next)
	r.unread, r.next = r.buffer[:kept+size], r.next+int64(size)
	return s.err == nil
}

// Close drops all records.
func (s *Sorter) Close() {
	s.wait()
	if s.file != nil {
		s.file.Discard()
	}
	*s = Sorter{err: s.err}
}

// A run is a sorted part of the file, at its next record.
type run struct {
	index  int
	key    Key
	record []byte
	// unread is the part of buffer that follows record. The file has the rest from next to end.
	buffer, unread []byte
	next, end      int64
	large          bool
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
