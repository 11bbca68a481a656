package collector

// A C file here may not include one from another folder: Go's build cache and
// vendoring would both miss it.
//go:generate sh -c "{ echo '// Code generated from internal/capture/spool/spool.h. DO NOT EDIT.'; echo; cat ../../../internal/capture/spool/spool.h; } > spool_gen.h"
