"""Stands in for a training loop, with a thread like autograd's, a graph and a slow loader."""

import ctypes
import queue
import sys
import threading
import time
from typing import Any

import gpu

# gpuprof knows these functions of PyTorch's by their names and their file.
AUTOGRAD = """
def _make_grads():
    gpu.launch(1, gpu.seed)
def backward(blocks, seeded=True):
    if seeded:
        _make_grads()
    _engine_run_backward(blocks)
def _engine_run_backward(blocks):
    put(blocks)
    wait()
"""
passes: "queue.SimpleQueue[int]" = queue.SimpleQueue()
ends: "queue.SimpleQueue[None]" = queue.SimpleQueue()
autograd: dict[str, Any] = {"gpu": gpu, "put": passes.put, "wait": ends.get}
exec(compile(AUTOGRAD, "/lib/torch/autograd/__init__.py", "exec"), autograd)  # noqa: S102


def engine() -> None:
    ctypes.CDLL(None).prctl(15, b"pt_autograd_0", 0, 0, 0)
    while True:
        gpu.launch(passes.get())  # in the pass
        ends.put(None)


def train() -> None:
    threading.Thread(target=engine, daemon=True).start()
    for _ in range(5):
        gpu.launch(2)
        autograd["backward"](12, seeded=False)  # the pass with its own gradient
        gpu.launch(2)
        autograd["backward"](10)  # the first pass
        gpu.launch(2)
        autograd["backward"](11)  # the second pass


def graph() -> None:
    template, executable = ctypes.c_void_p(), ctypes.c_void_p()
    gpu.call("cuStreamBeginCapture_v2", gpu.stream, 0)
    gpu.launch(20)  # the first node
    gpu.launch(21)  # the second node
    gpu.call("cuStreamEndCapture", gpu.stream, ctypes.byref(template))
    flags = ctypes.c_uint64(0)
    gpu.call("cuGraphInstantiateWithFlags", ctypes.byref(executable), template, flags)
    for _ in range(3):
        gpu.call("cuGraphLaunch", executable, gpu.stream)  # the replay


def memory() -> None:
    address, host = ctypes.c_uint64(), ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(64)
    gpu.call("cuMemAlloc_v2", ctypes.byref(address), size)  # the allocation
    gpu.call("cuMemsetD8Async", address, 0, size, gpu.stream)  # the memset
    gpu.call("cuStreamSynchronize", gpu.stream)  # the wait
    gpu.call("cuMemcpyDtoH_v2", host, address, size)  # the copy
    gpu.call("cuMemFree_v2", address)  # the release


def load() -> None:
    gpu.launch()
    sys.stdin.readline()  # the slow loader


def hurry() -> None:
    """Launches more often than it is sampled, for as long as the input is open."""
    reader = threading.Thread(target=sys.stdin.readline)
    reader.start()
    while reader.is_alive():
        gpu.launch()
        time.sleep(0.002)  # the start of a pause
        time.sleep(0.002)  # the end of a pause


def churn() -> None:
    """Makes and frees frames, code and threads for as long as the input is open."""
    threading.Thread(target=load).start()
    while threading.active_count() > 1:
        thread = threading.Thread(target=burst)
        thread.start()
        thread.join()


def burst() -> None:
    gpu.launch()
    until = time.monotonic() + 0.03
    while time.monotonic() < until:
        source = (
            "def down(n):\n    return n and sum(down(n - 1) for _ in [0])\ndown(150)"
        )
        exec(compile(source, "churn.py", "exec"), {})  # noqa: S102


def daemons() -> None:
    """Ends while other threads go on launching."""
    started = threading.Semaphore(0)

    def work() -> None:
        while True:
            gpu.launch()
            started.release()

    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    for _ in range(100):
        started.acquire()
    sys.exit(7)


gpu.start()
globals()[sys.argv[1]]()
gpu.call("cuCtxSynchronize")
