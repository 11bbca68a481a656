package collector

//go:generate sh ../../../internal/capture/spool/copy_headers.sh
