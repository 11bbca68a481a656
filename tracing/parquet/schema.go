package parquet

// schemaVersion changes only if a column changes its type or meaning.
const schemaVersion = "1"

// row is the schema. An optional column that is no pointer is null where it is zero.
//
// Spark has neither unsigned integers nor timestamps in nanoseconds, and DuckDB
// refuses text that is not UTF-8. Encodings are plain or by dictionary, which every
// engine reads.
type row struct {
	Trace string `parquet:"trace,dict"`
	processColumns
	Thread int64 `parquet:"thread,optional,dict"`
	deviceColumns

	Domain    string `parquet:"domain,dict"`
	Operation string `parquet:"operation,dict"`
	nameColumns

	StartTime int64 `parquet:"start_time,optional,timestamp(microsecond)"`
	Start     int64 `parquet:"start_ns"`
	Duration  int64 `parquet:"duration_ns"`

	Correlation  int64  `parquet:"correlation,optional"`
	Context      int64  `parquet:"context,optional,dict"`
	Stream       *int64 `parquet:"stream,optional,dict"`
	Graph        int64  `parquet:"graph,optional,dict"`
	Node         int64  `parquet:"node,optional,dict"`
	GridX        int64  `parquet:"grid_x,optional,dict"`
	GridY        int64  `parquet:"grid_y,optional,dict"`
	GridZ        int64  `parquet:"grid_z,optional,dict"`
	BlockX       int64  `parquet:"block_x,optional,dict"`
	BlockY       int64  `parquet:"block_y,optional,dict"`
	BlockZ       int64  `parquet:"block_z,optional,dict"`
	Registers    int64  `parquet:"registers,optional,dict"`
	SharedMemory int64  `parquet:"shared_memory,optional,dict"`
	Bytes        int64  `parquet:"bytes,optional,dict"`
	Address      int64  `parquet:"address,optional"`
	Result       int64  `parquet:"result,optional,dict"`

	Launch     bool `parquet:"launch"`
	Captured   bool `parquet:"captured"`
	Unfinished bool `parquet:"unfinished"`
	Distorted  bool `parquet:"distorted"`

	Region   string             `parquet:"region,optional,dict"`
	Regions  []string           `parquet:"regions,list" parquet-element:",dict"`
	Labels   map[string]string  `parquet:"labels" parquet-key:",dict" parquet-value:",dict"`
	Counters map[string]float64 `parquet:"counters" parquet-key:",dict"`
	Fields   map[string]string  `parquet:"fields" parquet-key:",dict" parquet-value:",dict"`

	Complete *bool    `parquet:"complete,optional"`
	Dropped  *int64   `parquet:"dropped,optional"`
	Untimed  *int64   `parquet:"untimed,optional"`
	Late     *int64   `parquet:"late,optional"`
	Unknown  *bool    `parquet:"lost_unknown,optional"`
	Notices  []string `parquet:"notices,list" parquet-element:",dict"`

	// New columns come last, so that the others keep their positions.
	NoOrigin string `parquet:"no_origin,optional,dict"`
	callerColumns
	Stack        string `parquet:"stack,optional,dict"`
	CaptureStack string `parquet:"capture_stack,optional,dict"`
}

// These groups of columns are worked out once, and copied to many rows.
type (
	processColumns struct {
		Host    string `parquet:"host,optional,dict"`
		PID     int64  `parquet:"pid,optional,dict"`
		Process string `parquet:"process,optional,dict"`
		Rank    *int64 `parquet:"rank,optional,dict"`
		Vendor  string `parquet:"vendor,optional,dict"`
	}
	deviceColumns struct {
		Device     *int64 `parquet:"device,optional,dict"`
		DeviceName string `parquet:"device_name,optional,dict"`
		DeviceUUID string `parquet:"device_uuid,optional,dict"`
	}
	nameColumns struct {
		Name   string `parquet:"name,optional,dict"`
		Symbol string `parquet:"symbol,optional,dict"`
	}
	callerColumns struct {
		Caller     string `parquet:"caller,optional,dict"`
		CallerFile string `parquet:"caller_file,optional,dict"`
		CallerLine int64  `parquet:"caller_line,optional,dict"`
	}
)

// unboundedText has the columns whose least and greatest values are not noted: they
// can be long, and would stay in memory until the footer.
var unboundedText = [][]string{
	{"name"}, {"symbol"}, {"caller"}, {"caller_file"}, {"stack"}, {"capture_stack"},
	{"region"}, {"regions", "list", "element"},
	{"labels", "key_value", "value"}, {"fields", "key_value", "value"},
}
