package cupti

import "unsafe"

// A MetricID names a figure that CUPTI computes from the counts of events.
type MetricID uint32

// Metrics lists the metrics of every device that the library knows. It needs
// no GPU.
func Metrics() ([]MetricID, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return listIDs[MetricID]("cuptiGetNumMetrics", l.getNumMetrics, "cuptiEnumMetrics", l.enumMetrics)
}

// Attribute returns a value of the type that its field in [MetricInfo] has.
func (id MetricID) Attribute(attribute MetricAttribute) (any, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return readAttribute(l, &namesOfMetricAttribute, attribute, "cuptiMetricGetAttribute",
		func(size *uint64, value unsafe.Pointer) Result {
			return l.metricGetAttribute(uint32(id), attribute, size, value)
		})
}

// MetricInfo holds a metric's attributes.
type MetricInfo struct {
	Name                              string
	ShortDescription, LongDescription string
	Category                          MetricCategory
	ValueKind                         MetricValueKind
	// EvaluationMode is a set of bits: a metric may allow both modes.
	EvaluationMode MetricEvaluationMode
}

// Info describes the metric.
func (id MetricID) Info() (info MetricInfo, err error) {
	readInto(&err, &info.Name, id.Attribute, MetricAttrName)
	readInto(&err, &info.ShortDescription, id.Attribute, MetricAttrShortDescription)
	readInto(&err, &info.LongDescription, id.Attribute, MetricAttrLongDescription)
	readInto(&err, &info.Category, id.Attribute, MetricAttrCategory)
	readInto(&err, &info.ValueKind, id.Attribute, MetricAttrValueKind)
	readInto(&err, &info.EvaluationMode, id.Attribute, MetricAttrEvaluationMode)
	return info, err
}

// Events lists the events from which the metric is computed. The library lists
// some metrics of chips whose events it no longer has: for those, it fails.
func (id MetricID) Events() ([]EventID, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return listIDs[EventID](
		"cuptiMetricGetNumEvents", func(n *uint32) Result { return l.metricGetNumEvents(uint32(id), n) },
		"cuptiMetricEnumEvents", func(size *uint64, ids *uint32) Result {
			return l.metricEnumEvents(uint32(id), size, ids)
		})
}

// Properties lists what else [MetricID.ValueFromProperties] must be told.
func (id MetricID) Properties() ([]MetricPropertyID, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return listIDs[MetricPropertyID](
		"cuptiMetricGetNumProperties", func(n *uint32) Result { return l.metricGetNumProperties(uint32(id), n) },
		"cuptiMetricEnumProperties", func(size *uint64, ids *uint32) Result {
			return l.metricEnumProperties(uint32(id), size, (*MetricPropertyID)(ids))
		})
}
