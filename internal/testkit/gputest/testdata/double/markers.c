// CUPTI as a tool of NVTX. The real one is slow in that role, does not know the payload
// extension, and crashes one busy process in seven at its first subscription. This one
// crashes them all.

#include <stdio.h>

#include "double.h"
#include "nvtx.h"

int InitializeInjectionNvtx2(export_getter *get_export_table) {
	(void)get_export_table;
	fputs("NVTX was handed to CUPTI\n", stderr);
	abort();
}
