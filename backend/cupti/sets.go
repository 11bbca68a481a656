package cupti

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
)

// EventGroupSets is a plan for counting events that may not fit one pass. It owns
// its sets and their groups, and is safe for concurrent use. The zero value is closed.
type EventGroupSets struct {
	mu      sync.Mutex
	library *eventAPI      // nil once closed
	address unsafe.Pointer // CUPTI's memory, or nil if there are no sets
	sets    []*EventGroupSet
}

// An EventGroupSet is the groups that are counted in one pass.
type EventGroupSet struct {
	owner   *EventGroupSets
	address unsafe.Pointer
	groups  []*EventGroup
}

// NewEventGroupSets plans the passes that count the given events.
func (c Context) NewEventGroupSets(events ...EventID) (*EventGroupSets, error) {
	return planPasses(c, events, "cuptiEventGroupSetsCreate", (*calls).eventGroupSetsCreate)
}

// NewMetricGroupSets plans the passes that count the events of the given metrics.
func (c Context) NewMetricGroupSets(metrics ...MetricID) (*EventGroupSets, error) {
	return planPasses(c, metrics, "cuptiMetricCreateEventGroupSets", (*calls).metricCreateEventGroupSets)
}

// RequiredGroupSets tells which of a metric's events must share a pass for its
// value to be right. If any grouping will do, the result has no sets.
func (c Context) RequiredGroupSets(metric MetricID) (*EventGroupSets, error) {
	return c.newSets("cuptiMetricGetRequiredEventGroupSets", func(l *eventAPI, out unsafe.Pointer) Result {
		return l.metricGetRequiredEventGroupSets(cuContext(c), uint32(metric), out)
	})
}

func planPasses[T ~uint32](c Context, ids []T, function string,
	create func(*calls, cuContext, uint64, *uint32, unsafe.Pointer) Result) (*EventGroupSets, error) {
	if len(ids) == 0 {
		return nil, library.Invalid("group sets need at least one event or metric")
	}
	own, first, size := newArray[T](len(ids)) // the C parameter is not const
	copy(own, ids)
	return c.newSets(function, func(l *eventAPI, out unsafe.Pointer) Result {
		return create(l.calls, cuContext(c), size, (*uint32)(unsafe.Pointer(first)), out)
	})
}

func (c Context) newSets(function string,
	create func(l *eventAPI, out unsafe.Pointer) Result) (*EventGroupSets, error) {
	l, err := c.open()
	if err != nil {
		return nil, err
	}
	var address unsafe.Pointer
	if err := check(function, create(l, unsafe.Pointer(&address))); err != nil {
		return nil, err
	}
	s := &EventGroupSets{library: l, address: address}
	if address != nil {
		if err := s.read(function); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// read gives each of CUPTI's sets and groups a handle.
func (s *EventGroupSets) read(function string) error {
	// Both structs are a count and a pointer to that many elements.
	array := func(at unsafe.Pointer, name, count, pointer string) (unsafe.Pointer, int, error) {
		layout, _ := s.library.view.Struct(name)
		countField, hasCount := layout.Field(count)
		pointerField, hasPointer := layout.Field(pointer)
		if !hasCount || !hasPointer {
			return nil, 0, misreport(function, "a %s, whose layout this release's tables lack", name)
		}
		n := *(*uint32)(unsafe.Add(at, countField.Offset))
		first := *(*unsafe.Pointer)(unsafe.Add(at, pointerField.Offset))
		if n > maxCount || n > 0 && first == nil {
			return nil, 0, misreport(function, "%d %s at %p", n, pointer, first)
		}
		return first, int(n), nil
	}
	sets, n, err := array(s.address, "CUpti_EventGroupSets", "numSets", "sets")
	if err != nil {
		return err
	}
	element, _ := s.library.view.Struct("CUpti_EventGroupSet") // array checks for it
	for i := range n {
		set := &EventGroupSet{owner: s, address: unsafe.Add(sets, i*element.Size)}
		groups, n, err := array(set.address, "CUpti_EventGroupSet", "numEventGroups", "eventGroups")
		if err != nil {
			return err
		}
		for _, handle := range unsafe.Slice((*eventGroup)(groups), n) {
			set.groups = append(set.groups, &EventGroup{library: s.library, handle: handle, owner: s})
		}
		s.sets = append(s.sets, set)
	}
	return nil
}

// Sets returns one set for each pass.
func (s *EventGroupSets) Sets() ([]*EventGroupSet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.library == nil {
		return nil, ErrClosed
	}
	return slices.Clone(s.sets), nil
}

// Close disables and frees all the sets and their groups; after an error they are
// still open. Closing again does nothing.
func (s *EventGroupSets) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.library != nil && s.address != nil {
		var disabling error
		result := s.library.eventGroupSetsDestroy(s.address)
		if result == ErrorInvalidOperation { // some group is enabled
			for _, set := range s.sets {
				disabling = errors.Join(disabling,
					check("cuptiEventGroupSetDisable", s.library.eventGroupSetDisable(set.address)))
			}
			result = s.library.eventGroupSetsDestroy(s.address)
		}
		if err := check("cuptiEventGroupSetsDestroy", result); err != nil {
			return errors.Join(disabling, err)
		}
	}
	for _, set := range s.sets {
		for _, g := range set.groups {
			g.library = nil
		}
	}
	s.library, s.address, s.sets = nil, nil, nil
	return nil
}

// use runs f with the set's owner open and to itself.
func (s *EventGroupSet) use(f func(*eventAPI) error) error {
	if s.owner == nil {
		return ErrClosed
	}
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	if s.owner.library == nil {
		return ErrClosed
	}
	return f(s.owner.library)
}

// Groups returns the set's groups, through which its counts are read.
func (s *EventGroupSet) Groups() (groups []*EventGroup, err error) {
	err = s.use(func(*eventAPI) error {
		groups = slices.Clone(s.groups)
		return nil
	})
	return groups, err
}

// Enable starts counting in all the set's groups, from zero.
func (s *EventGroupSet) Enable() error {
	return s.use(func(l *eventAPI) error {
		return check("cuptiEventGroupSetEnable", l.eventGroupSetEnable(s.address))
	})
}

// Disable stops counting in all the set's groups.
func (s *EventGroupSet) Disable() error {
	return s.use(func(l *eventAPI) error {
		return check("cuptiEventGroupSetDisable", l.eventGroupSetDisable(s.address))
	})
}
