"""Launches 100 kernels through the driver, with no package but Python's own."""

import ctypes
import os
import signal
import sys
from pathlib import Path

driver = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    if result := driver[name](*arguments):
        sys.exit(f"{name}: error {result}")


def load_kernel() -> ctypes.c_void_p:
    context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    ptx = Path(os.environ["HOST_PTX"]).read_bytes()
    call("cuModuleLoadData", ctypes.byref(module), ptx)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"empty")
    return kernel


def take_profiling_signals(count: int) -> None:
    taken: list[int] = []
    signal.signal(signal.SIGPROF, lambda number, _: taken.append(number))
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    while len(taken) < count:
        pass
    signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    kernel = load_kernel()
    if "_exit" in sys.argv:
        synchronize = driver.cuCtxSynchronize
        for _ in range(100_000):
            synchronize()
    for _ in range(100):
        call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    if "sigprof" in sys.argv:
        take_profiling_signals(20)
    call("cuCtxSynchronize")
    if "_exit" in sys.argv:
        os._exit(0)
    print("done")


if __name__ == "__main__":
    main()
