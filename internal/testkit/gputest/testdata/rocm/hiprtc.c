// The run-time compiler, which turns source into an image for modules.c.

#include "rocm.h"

uint32_t hiprtcCreateProgram(char **program, const char *source) {
	enum { OUT_OF_MEMORY = 1 };
	return asprintf(program, "%s%s", IMAGE_MAGIC, source) < 0 ? OUT_OF_MEMORY : 0;
}

uint32_t hiprtcCompileProgram(void) { return 0; }
uint32_t hiprtcGetCodeSize(const char *program, size_t *size) { return *size = strlen(program) + 1, 0; }
uint32_t hiprtcGetCode(const char *program, char *image) { return strcpy(image, program), 0; }
uint32_t hiprtcDestroyProgram(char **program) { return free(*program), 0; }
