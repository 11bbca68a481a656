package collector

//go:generate sh -c "{ echo '// Code generated from internal/capture/spool/spool.h. DO NOT EDIT.'; echo; cat ../../../internal/capture/spool/spool.h; } > spool_gen.h"
