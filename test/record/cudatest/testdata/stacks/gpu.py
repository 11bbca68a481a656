"""Launches kernels through the driver, and notes the stacks that Python itself sees."""

import collections
import ctypes
import json
import os
import sys
import threading
from pathlib import Path
from types import FrameType

SEED = b"_ZN2at6native11elementwiseINS0_11FillFunctorIfEEEEvv"
SEED_PTX = b".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry %s(){ret;}"

driver = ctypes.CDLL("libcuda.so.1")
context, stream = ctypes.c_void_p(), ctypes.c_void_p()
empty, seed = ctypes.c_void_p(), ctypes.c_void_p()
seen: "collections.Counter[str]" = collections.Counter()
lock = threading.Lock()


def call(name: str, *arguments: object) -> None:
    result = getattr(driver, name)(*arguments)
    assert result == 0, f"{name}: error {result}"


def load(kernel: ctypes.c_void_p, ptx: bytes, name: bytes) -> None:
    module = ctypes.c_void_p()
    call("cuModuleLoadData", ctypes.byref(module), ptx)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, name)


def start() -> None:
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuStreamCreate", ctypes.byref(stream), 1)
    load(empty, Path(os.environ["HOST_PTX"]).read_bytes(), b"empty")
    load(seed, SEED_PTX % SEED, SEED)


def describe(frame: "FrameType | None") -> str:
    """Lists a frame and its callers, as far as gpuprof keeps them."""
    frames = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append(f"{name} {os.path.basename(code.co_filename)}:{frame.f_lineno}")
        frame = frame.f_back
    if len(frames) > 255:
        frames[255:] = ["(truncated)"]
    return " < ".join(frames)


def launch(blocks: int = 1, kernel: ctypes.c_void_p = empty) -> None:
    with lock:
        seen[describe(sys._getframe(1))] += 1
    driver.cuCtxSetCurrent(context)
    result = driver.cuLaunchKernel(kernel, blocks, 1, 1, 1, 1, 1, 0, stream, None, None)
    assert result == 0


def finish() -> None:
    call("cuCtxSynchronize")
    print(json.dumps(seen), flush=True)
