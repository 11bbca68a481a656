package cupti

import "cmp"

// An EventDomainID names a set of events that the same hardware counts.
type EventDomainID uint32

// EventDomains lists the domains of every device that the library knows. It
// needs no GPU.
func EventDomains() ([]EventDomainID, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return listIDs[EventDomainID]("cuptiGetNumEventDomains", l.getNumEventDomains,
		"cuptiEnumEventDomains", l.enumEventDomains)
}

// Attribute returns a string or an [EventCollectionMethod]. For the instance
// counts, see [Device.EventDomainAttribute].
func (id EventDomainID) Attribute(attribute EventDomainAttribute) (any, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return readAttribute(l, uint32(id), &namesOfEventDomainAttribute, attribute,
		"cuptiEventDomainGetAttribute", l.eventDomainGetAttribute)
}

// Name returns the domain's name, which other chips' domains may share.
func (id EventDomainID) Name() (string, error) {
	return readOne[string](id.Attribute, EventDomainAttrName)
}

// CollectionMethod says how the domain's events are counted.
func (id EventDomainID) CollectionMethod() (EventCollectionMethod, error) {
	return readOne[EventCollectionMethod](id.Attribute, EventDomainAttrCollectionMethod)
}

// Events lists the domain's events.
func (id EventDomainID) Events() ([]EventID, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return listIDsOf[EventID](uint32(id), "cuptiEventDomainGetNumEvents", l.eventDomainGetNumEvents,
		"cuptiEventDomainEnumEvents", l.eventDomainEnumEvents)
}

// An EventID names something that a GPU counts.
type EventID uint32

// Attribute returns a string, an [EventCategory] or an [EventProfilingScope].
// Only the last needs a GPU.
func (id EventID) Attribute(attribute EventAttribute) (any, error) {
	l, err := load()
	if err == nil && attribute == EventAttrProfilingScope {
		err = l.reachDriver()
	}
	if err != nil {
		return nil, err
	}
	return readAttribute(l, uint32(id), &namesOfEventAttribute, attribute,
		"cuptiEventGetAttribute", l.eventGetAttribute)
}

// reachDriver has CUPTI connect to the driver, by asking about each device until
// one is served. CUPTI 12 takes an event's scope from the driver without checking
// for that connection, and crashes if there is none.
func (l *eventAPI) reachDriver() error {
	if l.noDriver != nil {
		return l.noDriver
	}
	var refusal error
	for ordinal := 0; ; ordinal++ {
		handle, err := l.gpus.DriverDevice(ordinal)
		if err != nil {
			return cmp.Or(refusal, err)
		}
		refusal = check("cuptiDeviceGetNumEventDomains", l.deviceGetNumEventDomains(handle, new(uint32)))
		if refusal == nil {
			return nil
		}
	}
}

// EventInfo is what the library knows of an event without a GPU.
type EventInfo struct {
	Name                              string
	ShortDescription, LongDescription string
	Category                          EventCategory
}

// Info describes the event.
func (id EventID) Info() (info EventInfo, err error) {
	readInto(&err, &info.Name, id.Attribute, EventAttrName)
	readInto(&err, &info.ShortDescription, id.Attribute, EventAttrShortDescription)
	readInto(&err, &info.LongDescription, id.Attribute, EventAttrLongDescription)
	readInto(&err, &info.Category, id.Attribute, EventAttrCategory)
	return info, err
}

// Scope says whether the event is counted for a context, for the whole device,
// or either way. It needs a GPU.
func (id EventID) Scope() (EventProfilingScope, error) {
	return readOne[EventProfilingScope](id.Attribute, EventAttrProfilingScope)
}
