package cupti

import (
	"math"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
)

// Counts that stand for no count.
const (
	// EventOverflow is read from a counter that overflowed.
	EventOverflow uint64 = math.MaxUint64
	// EventInvalid is read from a counter that has no valid count.
	EventInvalid uint64 = math.MaxUint64 - 1
)

// ErrClosed is returned for the use of a handle after its Close. It wraps
// backend.ErrInvalidConfig.
var ErrClosed = library.Invalid("the handle is closed")

// An EventGroup is events of one domain that are counted together. It is safe
// for concurrent use. The zero value is a closed group.
type EventGroup struct {
	mu      sync.Mutex
	library *eventAPI // nil once closed
	handle  eventGroup
	owner   *EventGroupSets // whose lock then stands in for mu
}

// NewEventGroup makes an empty group, which the caller must close.
func (c Context) NewEventGroup() (*EventGroup, error) {
	l, err := c.open()
	if err != nil {
		return nil, err
	}
	var handle eventGroup
	if err := check("cuptiEventGroupCreate", l.eventGroupCreate(cuContext(c), &handle, 0)); err != nil {
		return nil, err
	}
	return &EventGroup{library: l, handle: handle}, nil
}

// lock has the group to itself until the result is unlocked.
func (g *EventGroup) lock() *sync.Mutex {
	mu := &g.mu
	if g.owner != nil {
		mu = &g.owner.mu
	}
	mu.Lock()
	return mu
}

func (g *EventGroup) call(function string, f func(*calls, eventGroup) Result) error {
	defer g.lock().Unlock()
	if g.library == nil {
		return ErrClosed
	}
	return check(function, f(g.library.calls, g.handle))
}

// Close disables the group and frees it; after an error the group is still open.
// Closing again does nothing. A group of an [EventGroupSet] needs no Close: that
// only ends the use of this handle, and its [EventGroupSets] still frees it.
func (g *EventGroup) Close() error {
	defer g.lock().Unlock()
	if g.library != nil && g.owner == nil {
		result := g.library.eventGroupDestroy(g.handle)
		if result == ErrorInvalidOperation { // it is enabled
			if err := check("cuptiEventGroupDisable", g.library.eventGroupDisable(g.handle)); err != nil {
				return err
			}
			result = g.library.eventGroupDestroy(g.handle)
		}
		if err := check("cuptiEventGroupDestroy", result); err != nil {
			return err
		}
	}
	g.library = nil
	return nil
}

// Add puts an event in a disabled group. The first one fixes the group's domain.
func (g *EventGroup) Add(event EventID) error {
	return g.call("cuptiEventGroupAddEvent", func(c *calls, h eventGroup) Result {
		return c.eventGroupAddEvent(h, uint32(event))
	})
}

// Remove takes an event out of a disabled group.
func (g *EventGroup) Remove(event EventID) error {
	return g.call("cuptiEventGroupRemoveEvent", func(c *calls, h eventGroup) Result {
		return c.eventGroupRemoveEvent(h, uint32(event))
	})
}

// RemoveAll empties a disabled group.
func (g *EventGroup) RemoveAll() error {
	return g.call("cuptiEventGroupRemoveAllEvents", (*calls).eventGroupRemoveAllEvents)
}

// Reset sets the counts to zero.
func (g *EventGroup) Reset() error {
	return g.call("cuptiEventGroupResetAllEvents", (*calls).eventGroupResetAllEvents)
}

// Enable starts counting, from zero.
func (g *EventGroup) Enable() error {
	return g.call("cuptiEventGroupEnable", (*calls).eventGroupEnable)
}

// Disable stops counting. Read the counts first.
func (g *EventGroup) Disable() error {
	return g.call("cuptiEventGroupDisable", (*calls).eventGroupDisable)
}

// Attribute returns a value whose type depends on the attribute:
//
//	EventGroupAttrEventDomainID              EventDomainID
//	EventGroupAttrEvents                     []EventID
//	EventGroupAttrNumEvents                  uint32
//	EventGroupAttrInstanceCount              uint32
//	EventGroupAttrProfileAllDomainInstances  int32, 0 or 1        can be set
//	EventGroupAttrProfilingScope             EventProfilingScope  can be set
//	EventGroupAttrUserData                   uintptr              can be set
func (g *EventGroup) Attribute(attribute EventGroupAttribute) (value any, err error) {
	defer g.lock().Unlock()
	return g.attribute(attribute)
}

// attribute needs the lock. It fails for a closed group, and so does every read, which begins with it.
func (g *EventGroup) attribute(attribute EventGroupAttribute) (any, error) {
	const function = "cuptiEventGroupGetAttribute"
	if g.library == nil {
		return nil, ErrClosed
	}
	get := g.library.eventGroupGetAttribute
	if attribute != EventGroupAttrEvents {
		value, err := readAttribute(g.library, g.handle, &namesOfEventGroupAttribute, attribute, function, get)
		if id, ok := value.(uint32); ok && attribute == EventGroupAttrEventDomainID {
			return EventDomainID(id), nil
		}
		return value, err
	}
	n, err := g.count(EventGroupAttrNumEvents)
	if err != nil {
		return nil, err
	}
	events, first, size := newArray[EventID](n)
	if n > 0 {
		if err := check(function, get(g.handle, attribute, &size, unsafe.Pointer(first))); err != nil {
			return nil, err
		}
	}
	if events, err = filled(function, events, size); err != nil {
		return nil, err
	}
	return events, nil
}

// count reads an attribute that sizes a buffer.
func (g *EventGroup) count(attribute EventGroupAttribute) (int, error) {
	const limit = 1 << 12 // a buffer is the product of two
	n, err := readOne[uint32](g.attribute, attribute)
	if n > limit {
		return 0, misreport("cuptiEventGroupGetAttribute", "%d for %v", n, attribute)
	}
	return int(n), err
}

// SetAttribute takes a value of exactly the type that [EventGroup.Attribute] returns.
func (g *EventGroup) SetAttribute(attribute EventGroupAttribute, value any) error {
	defer g.lock().Unlock()
	if g.library == nil {
		return ErrClosed
	}
	a, err := attributeType(g.library, &namesOfEventGroupAttribute, attribute)
	if err != nil {
		return err
	}
	switch attribute {
	case EventGroupAttrProfileAllDomainInstances, EventGroupAttrUserData, EventGroupAttrProfilingScope:
	default:
		return library.Invalid("%v is read-only", attribute)
	}
	if zero := typedNumber(a, 0); reflect.TypeOf(value) != reflect.TypeOf(zero) {
		return library.Invalid("%v takes a value of type %T, not %T", attribute, zero, value)
	}
	if scope, ok := value.(EventProfilingScope); ok && !slices.Contains(EventProfilingScopeValues(), scope) {
		return library.Invalid("%v is not a scope", scope)
	}
	bits := reflect.ValueOf(value).Convert(reflect.TypeFor[uint64]()).Uint()
	return check("cuptiEventGroupSetAttribute",
		g.library.eventGroupSetAttribute(g.handle, attribute, uint64(a.Size), unsafe.Pointer(&bits)))
}
