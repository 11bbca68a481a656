package cupti

import "unsafe"

// legacyCalls is the part of the generated calls that the Event and Metric API
// uses. Those exist only under the build tag, and the API in every build.
type legacyCalls interface {
	deviceEnumEventDomains(device int32, idBytes *uint64, ids *uint32) Result
	deviceEnumMetrics(device int32, idBytes *uint64, ids *uint32) Result
	deviceGetAttribute(device int32, attrib DeviceAttribute, valueSize *uint64, value unsafe.Pointer) Result
	deviceGetEventDomainAttribute(device int32, eventDomain uint32, attrib EventDomainAttribute, valueSize *uint64,
		value unsafe.Pointer) Result
	deviceGetNumEventDomains(device int32, numDomains *uint32) Result
	deviceGetNumMetrics(device int32, numMetrics *uint32) Result
	disableKernelReplayMode(context cuContext) Result
	enableKernelReplayMode(context cuContext) Result
	enumEventDomains(idBytes *uint64, ids *uint32) Result
	enumMetrics(idBytes *uint64, ids *uint32) Result
	eventDomainEnumEvents(eventDomain uint32, idBytes *uint64, ids *uint32) Result
	eventDomainGetAttribute(eventDomain uint32, attrib EventDomainAttribute, valueSize *uint64,
		value unsafe.Pointer) Result
	eventDomainGetNumEvents(eventDomain uint32, numEvents *uint32) Result
	eventGetAttribute(event uint32, attrib EventAttribute, valueSize *uint64, value unsafe.Pointer) Result
	eventGetIDFromName(device int32, eventName *byte, event *uint32) Result
	eventGroupAddEvent(group eventGroup, event uint32) Result
	eventGroupCreate(context cuContext, group *eventGroup, flags uint32) Result
	eventGroupDestroy(group eventGroup) Result
	eventGroupDisable(group eventGroup) Result
	eventGroupEnable(group eventGroup) Result
	eventGroupGetAttribute(group eventGroup, attrib EventGroupAttribute, valueSize *uint64, value unsafe.Pointer) Result
	eventGroupReadAllEvents(group eventGroup, flags ReadEventFlags, valueBytes *uint64, values *uint64, idBytes *uint64,
		ids *uint32, numEventIDRead *uint64) Result
	eventGroupReadEvent(group eventGroup, flags ReadEventFlags, event uint32, valueBytes *uint64, values *uint64) Result
	eventGroupRemoveAllEvents(group eventGroup) Result
	eventGroupRemoveEvent(group eventGroup, event uint32) Result
	eventGroupResetAllEvents(group eventGroup) Result
	eventGroupSetAttribute(group eventGroup, attrib EventGroupAttribute, valueSize uint64, value unsafe.Pointer) Result
	eventGroupSetDisable(eventGroupSet unsafe.Pointer) Result
	eventGroupSetEnable(eventGroupSet unsafe.Pointer) Result
	eventGroupSetsCreate(context cuContext, idBytes uint64, ids *uint32, eventGroupPasses unsafe.Pointer) Result
	eventGroupSetsDestroy(eventGroupSets unsafe.Pointer) Result
	getNumEventDomains(numDomains *uint32) Result
	getNumMetrics(numMetrics *uint32) Result
	kernelReplaySubscribeUpdate(update kernelReplayUpdateFunc, data unsafe.Pointer) Result
	metricCreateEventGroupSets(context cuContext, idBytes uint64, ids *uint32, eventGroupPasses unsafe.Pointer) Result
	metricEnumEvents(metric uint32, idBytes *uint64, ids *uint32) Result
	metricEnumProperties(metric uint32, propertyBytes *uint64, properties *MetricPropertyID) Result
	metricGetAttribute(metric uint32, attrib MetricAttribute, valueSize *uint64, value unsafe.Pointer) Result
	metricGetIDFromName(device int32, metricName *byte, metric *uint32) Result
	metricGetNumEvents(metric uint32, numEvents *uint32) Result
	metricGetNumProperties(metric uint32, numProp *uint32) Result
	metricGetRequiredEventGroupSets(context cuContext, metric uint32, eventGroupSets unsafe.Pointer) Result
	metricGetValue(device int32, metric uint32, idBytes uint64, ids *uint32, valueBytes uint64, values *uint64,
		timeDuration uint64, metricValue unsafe.Pointer) Result
	metricGetValue2(metric uint32, idBytes uint64, ids *uint32, valueBytes uint64, values *uint64, propertyBytes uint64,
		properties *MetricPropertyID, settingBytes uint64, settings *uint64, metricValue unsafe.Pointer) Result
	setEventCollectionMode(context cuContext, mode EventCollectionMode) Result
}
