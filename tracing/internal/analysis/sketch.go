package analysis

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"
)

// A sketch splits each power of two into 64 equal buckets. The middle of one is
// within 1/128 of all that it holds, and durations below 128 ns are exact.
const (
	bucketBits = 6
	pageBits   = 4
	// fewDurations is how many durations a sketch keeps in a plain list, which takes less memory than
	// pages.
	fewDurations = 1024
)

// page is a run of buckets. Durations cluster, so most pages never exist.
type page [1 << pageBits]uint64

// sketch counts durations in buckets. Merging sketches loses nothing.
type sketch struct {
	few   []uint16 // the buckets of the first durations
	pages map[uint16]*page
	// last is the page that was used last, and lastKey its key.
	last    *page
	lastKey uint16
}

func bucketOf(d time.Duration) uint16 {
	shift := max(bits.Len64(uint64(d))-bucketBits-1, 0)
	return uint16(shift<<bucketBits + int(d>>shift))
}

// bucketBounds returns the least and the greatest duration of a bucket.
func bucketBounds(bucket uint16) (low, high time.Duration) {
	shift := max(int(bucket>>bucketBits)-1, 0)
	low = time.Duration(int(bucket)-shift<<bucketBits) << shift
	return low, low + (1<<shift - 1)
}

// add takes a duration that is not negative.
func (s *sketch) add(d time.Duration) { s.count(bucketOf(d)) }

func (s *sketch) count(bucket uint16) {
	if len(s.few) < fewDurations {
		s.few = append(s.few, bucket)
		return
	}
	if key := bucket >> pageBits; s.last == nil || key != s.lastKey {
		s.last, s.lastKey = s.page(key), key
	}
	s.last[bucket%(1<<pageBits)]++
}

func (s *sketch) page(key uint16) *page {
	p := s.pages[key]
	if p == nil {
		if s.pages == nil {
			s.pages = map[uint16]*page{}
		}
		p = new(page)
		s.pages[key] = p
	}
	return p
}

func (s *sketch) merge(o *sketch) {
	for _, bucket := range o.few {
		s.count(bucket)
	}
	for key, from := range o.pages {
		to := s.page(key)
		for i, n := range from {
			to[i] += n
		}
	}
}

// Bucket counts the durations from Low to High, both included.
type Bucket struct {
	Low, High time.Duration
	Count     uint64
}

func (b Bucket) middle() time.Duration { return b.Low + (b.High-b.Low)/2 }

// buckets returns those that hold something, in order.
func (r *Row) buckets() (buckets []Bucket) {
	counts := map[uint16]uint64{}
	for _, bucket := range r.durations.few {
		counts[bucket]++
	}
	for key, p := range r.durations.pages {
		for i, n := range p {
			if n > 0 {
				counts[key<<pageBits+uint16(i)] += n
			}
		}
	}
	for _, bucket := range slices.Sorted(maps.Keys(counts)) {
		low, high := bucketBounds(bucket)
		buckets = append(buckets, Bucket{max(low, r.Min), min(high, r.Max), counts[bucket]})
	}
	return buckets
}

// percentile returns the least duration that percent of the row's do not exceed.
func (r *Row) percentile(buckets []Bucket, percent uint64) time.Duration {
	rank := (r.Count*percent + 99) / 100
	if rank <= 1 {
		return r.Min
	}
	if rank < r.Count {
		for _, b := range buckets {
			if rank <= b.Count {
				return b.middle()
			}
			rank -= b.Count
		}
	}
	return r.Max
}

// Histogram returns the row's durations in at most n adjoining buckets from Min
// to Max, of about equal width on a logarithmic scale. Some may be empty.
func (r *Row) Histogram(n int) []Bucket {
	if r.Count == 0 || n < 1 {
		return nil
	}
	// The edges are the sketch's, so the counts are exact.
	first := int(bucketOf(r.Min))
	var histogram []Bucket
	from, ratio := float64(max(r.Min, 1)), float64(max(r.Max, 1))/float64(max(r.Min, 1))
	for i, last := 1, int(bucketOf(r.Max)); first <= last; i++ {
		end := last
		if edge := from * math.Pow(ratio, float64(i)/float64(n)); i < n && edge < float64(r.Max) {
			end = int(bucketOf(time.Duration(edge)))
		}
		if end >= first {
			low, _ := bucketBounds(uint16(first))
			_, high := bucketBounds(uint16(end))
			histogram = append(histogram, Bucket{Low: max(low, r.Min), High: min(high, r.Max)})
			first = end + 1
		}
	}
	i := 0
	for _, b := range r.buckets() {
		for b.Low > histogram[i].High {
			i++
		}
		histogram[i].Count += b.Count
	}
	return histogram
}
