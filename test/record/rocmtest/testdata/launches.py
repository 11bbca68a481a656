"""Launches kernels through the real HIP, from functions that a kernel's number of blocks tells apart."""

import ctypes
import os
import threading
from pathlib import Path

hip = ctypes.CDLL("libamdhip64.so")
image = Path(os.environ["HOST_IMAGE"]).read_bytes()
kernel = ctypes.c_void_p()


def make(function: str, *arguments: object) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    assert getattr(hip, function)(ctypes.byref(handle), *arguments) == 0, function
    return handle


def launch(blocks: int, stream: ctypes.c_void_p | None = None) -> None:
    sizes = blocks, 1, 1, 1, 1, 1, 0
    assert hip.hipModuleLaunchKernel(kernel, *sizes, stream, None, None) == 0


def forward() -> None:
    launch(1)


def worker() -> None:
    stream = make("hipStreamCreate")
    for _ in range(50):
        launch(2, stream)


def replay() -> None:
    stream, graph = make("hipStreamCreate"), ctypes.c_void_p()
    assert hip.hipStreamBeginCapture(stream, 1) == 0
    launch(3, stream)
    assert hip.hipStreamEndCapture(stream, ctypes.byref(graph)) == 0
    ready = make("hipGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
    assert hip.hipGraphLaunch(ready, stream) == 0


def child() -> None:
    launch(4)
    hip.hipDeviceSynchronize()
    os._exit(0)


forked = os.fork()
kernel = make("hipModuleGetFunction", make("hipModuleLoadData", image), b"empty")
if forked == 0:
    child()
workers = [threading.Thread(target=worker) for _ in range(6)]
for thread in workers:
    thread.start()
for _ in range(100):
    forward()
for thread in workers:
    thread.join()
replay()
assert os.wait()[1] == 0
