#!/bin/sh
# Makes the cubins from stalls.cu. It needs clang and ptxas, but no CUDA header and no GPU.
set -e
cd "$(dirname "$0")"
build() {
	clang -x cuda --cuda-gpu-arch=sm_70 --cuda-device-only -nocudainc -nocudalib -O2 -fno-ident "$2" \
		-fdebug-compilation-dir=/src -S stalls.cu -o stalls.ptx
	ptxas -arch=sm_90 stalls.ptx -o "$1"
	rm stalls.ptx
}
build lines.cubin -gline-directives-only
build bare.cubin -g0
