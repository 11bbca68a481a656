// Prints what tells the headers' release: its version and the size of an agent.
#define __HIP_PLATFORM_AMD__ 1
#include <rocprofiler-sdk/agent.h>
#include <rocprofiler-sdk/version.h>
#include <stdio.h>

int main(void) { printf("%d %zu\n", ROCPROFILER_VERSION, sizeof(rocprofiler_agent_v0_t)); }
