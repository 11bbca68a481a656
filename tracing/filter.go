package tracing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/suggest"
)

var (
	neutralDomains = []Domain{Runtime, Driver, Kernel, Copy, Memset, Memory, Sync, Marker, Module, Graph, Overhead}
	vendors        = []Vendor{CUDA, ROCm}
)

// Filter chooses events by domain and operation. The zero Filter is empty and
// selects nothing. A Filter never changes, so goroutines may share one.
//
// A bare domain selects all its operations. Naming an operation, before or
// after the bare domain, selects only the named ones.
type Filter struct {
	terms []term
}

// term is one item of a filter. Its pattern is empty for a bare domain.
type term struct {
	domain  Domain
	pattern string
}

// ParseFilter reads a list of items separated by commas, each DOMAIN or
// DOMAIN:OPERATION:
//
//	kernel,copy,runtime:*Malloc*,cuda.memory_pool
//
// In an operation, * stands for any run of characters. Letter case matters in
// operations and not in domains. Empty items and spaces around names are
// ignored.
//
// ParseFilter checks the syntax, the neutral domains and the vendors. Only a
// backend knows the native domains and the operations: see [Filter.Resolve].
func ParseFilter(text string) (Filter, error) {
	var f Filter
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		domain, pattern, named := strings.Cut(item, ":")
		t := newTerm(domain, pattern)
		if named && t.pattern == "" {
			return Filter{}, fmt.Errorf("filter %q: no operation after the colon", item)
		}
		if err := t.check(); err != nil {
			return Filter{}, fmt.Errorf("filter %q: %w", item, err)
		}
		f.terms = append(f.terms, t)
	}
	return f, nil
}

// With returns f with the given operations of a domain added, or the bare
// domain if there are none. [Filter.Resolve] reports a name that is wrong.
func (f Filter) With(domain Domain, operations ...Operation) Filter {
	terms := slices.Clone(f.terms)
	if len(operations) == 0 {
		terms = append(terms, newTerm(string(domain), ""))
	}
	for _, op := range operations {
		terms = append(terms, newTerm(string(domain), string(op)))
	}
	return Filter{terms}
}

// IsZero reports whether f is empty.
func (f Filter) IsZero() bool { return len(f.terms) == 0 }

// String returns the text from which [ParseFilter] makes the same filter.
func (f Filter) String() string {
	items := make([]string, len(f.terms))
	for i, t := range f.terms {
		items[i] = t.String()
	}
	return strings.Join(items, ",")
}

func newTerm(domain, pattern string) term {
	return term{Domain(strings.ToLower(strings.TrimSpace(domain))), strings.TrimSpace(pattern)}
}

func (t term) String() string {
	if t.pattern == "" {
		return string(t.domain)
	}
	return string(t.domain) + ":" + t.pattern
}

// check finds the mistakes that can be seen without a backend.
func (t term) check() error {
	if i := strings.IndexFunc(t.pattern, notInOperation); i >= 0 {
		return fmt.Errorf("an operation cannot hold %q: write DOMAIN:OPERATION for each one, with commas between",
			[]rune(t.pattern[i:])[0])
	}
	vendor, name, native := strings.Cut(string(t.domain), ".")
	switch {
	case t.domain == "":
		return fmt.Errorf("no domain: choose from %s", suggest.Join(neutralDomains, ", "))
	case !native && slices.Contains(vendors, Vendor(vendor)):
		return fmt.Errorf("%q is a vendor: name one of its domains, as %s.NAME", vendor, vendor)
	case !native && !slices.Contains(neutralDomains, t.domain):
		return fmt.Errorf("unknown domain %q%s", t.domain, suggest.For(string(t.domain), neutralDomains))
	case !native:
		return nil
	case slices.Contains(neutralDomains, Domain(vendor)):
		return fmt.Errorf("an operation follows a colon: write %s:OPERATION", vendor)
	case !slices.Contains(vendors, Vendor(vendor)):
		return fmt.Errorf("unknown vendor %q%s", vendor, suggest.For(vendor, vendors))
	case name == "" || strings.ContainsFunc(name, notInName):
		return fmt.Errorf("a native domain is %s.NAME, with only letters, digits and underscores in NAME", vendor)
	}
	return nil
}

func notInName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

func notInOperation(r rune) bool { return notInName(r) && r != '*' }
