#!/bin/sh
# Makes the code objects from kernels.hip. It needs clang and lld, but no ROCm and no GPU.
set -e
cd "$(dirname "$0")"
build() {
	out=$1
	shift
	clang -x hip --offload-arch=gfx90a --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib \
		-O2 -fno-ident -cuid=kernels -fdebug-compilation-dir=/src "$@" kernels.hip -o "$out"
	chmod a-x "$out"
}
build lines.hsaco -g
build dwarf4.hsaco -gline-tables-only -gdwarf-4
build compressed.hsaco -g -Xoffload-linker --compress-debug-sections=zlib
build bare.hsaco
llvm-objcopy --compress-debug-sections=zstd lines.hsaco zstd.hsaco
