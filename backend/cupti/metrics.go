package cupti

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
	return readAttribute(l, uint32(id), &namesOfMetricAttribute, attribute,
		"cuptiMetricGetAttribute", l.metricGetAttribute)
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
	return listIDsOf[EventID](uint32(id), "cuptiMetricGetNumEvents", l.metricGetNumEvents,
		"cuptiMetricEnumEvents", l.metricEnumEvents)
}

// Properties lists what else [MetricID.ValueFromProperties] must be told.
func (id MetricID) Properties() ([]MetricPropertyID, error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	return listIDsOf[MetricPropertyID](uint32(id), "cuptiMetricGetNumProperties", l.metricGetNumProperties,
		"cuptiMetricEnumProperties", l.metricEnumProperties)
}
