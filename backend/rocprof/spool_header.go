package rocprof

//go:generate sh -c "{ echo '// Code generated from internal/spool/spool.h. DO NOT EDIT.'; echo; cat ../../internal/spool/spool.h; } > spool_gen.h"
