#!/bin/sh
# Copies the spool's headers into the current folder, which is a collector's. Go rebuilds a
# package only when a file in its own folder changes, so a collector cannot include them from here.
set -eu
for header in spool writer; do
	{
		echo "// Code generated from internal/capture/spool/$header.h. DO NOT EDIT."
		echo
		sed 's/#include "spool.h"/#include "spool_gen.h"/' "$(dirname "$0")/$header.h"
	} >"${header}_gen.h"
done
