"""Answers each request with the time of a PyTorch workload.

It speaks as the Go worker does, on the socket that its argument names.
"""

import contextlib
import ctypes
import functools
import json
import os
import pathlib
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import torch
from transformers import LlamaConfig, LlamaForCausalLM

LAUNCHES = 1500
NODES = 100
REPLAYS = 15


def nanoseconds(work: Callable[[], object], times: int) -> float:
    """Times one call of work, on the core to which every worker is pinned."""
    for _ in range(max(times // 10, 1)):
        work()
    torch.cuda.synchronize()
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[1 % len(cores)]])
    began = time.perf_counter_ns()
    for _ in range(times):
        work()
    torch.cuda.synchronize()
    took = time.perf_counter_ns() - began
    os.sched_setaffinity(0, cores)
    return took / times


def pin_backward_passes() -> None:
    """Pins autograd's thread to the core after the main thread's."""
    cores = sorted(os.sched_getaffinity(0))
    for thread in pathlib.Path("/proc/self/task").iterdir():
        if (thread / "comm").read_text().startswith("pt_autograd_"):
            os.sched_setaffinity(int(thread.name), [cores[2 % len(cores)]])


class Workloads:
    def __init__(self) -> None:
        self.small = torch.zeros(32, device="cuda")
        self.layer = torch.nn.TransformerEncoderLayer(
            2048, 16, 8192, batch_first=True, device="cuda", dtype=torch.bfloat16
        )
        self.batch = torch.randn(16, 2048, 2048, device="cuda", dtype=torch.bfloat16)
        config = LlamaConfig(
            vocab_size=2000,
            hidden_size=256,
            intermediate_size=512,
            num_hidden_layers=4,
            num_attention_heads=4,
        )
        self.llama = LlamaForCausalLM(config).to("cuda", torch.bfloat16)
        self.tokens = torch.randint(0, 2000, (2, 64), device="cuda")
        self.small.sin_()
        self.step()
        self.llama_step()
        pin_backward_passes()

    def llama_step(self) -> None:
        loss = self.llama(self.tokens, labels=self.tokens).loss
        loss.backward()
        loss.item()

    def step(self) -> None:
        self.layer(self.batch).sum().backward()

    @functools.cached_property
    def graph(self) -> torch.cuda.CUDAGraph:
        """Made in the first turn, as Proton has to see the capture."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(NODES):
                self.small.sin_()
        return graph

    def replay_and_wait(self) -> None:
        for _ in range(REPLAYS):
            self.graph.replay()
        torch.cuda.synchronize()

    def time_item(self) -> int:
        """Times one read of a value, after 600 launches have finished."""
        value = torch.ones(1, device="cuda")
        for _ in range(600):
            value + 1
        time.sleep(0.03)
        began = time.perf_counter_ns()
        value.item()
        return time.perf_counter_ns() - began

    def time(self, workload: str) -> float:
        match workload:
            case "PyTorch launch":
                return nanoseconds(self.small.sin_, LAUNCHES)
            case "PyTorch graph node":
                return nanoseconds(self.replay_and_wait, 4) / (REPLAYS * NODES)
            case "Llama step":
                return nanoseconds(self.llama_step, 3)
            case "One item()":
                return statistics.median(self.time_item() for _ in range(3))
            case "Transformer step":
                return nanoseconds(self.step, 2)
        raise ValueError(f"there is no workload {workload!r}")


@contextlib.contextmanager
def under_floor() -> Iterator[None]:
    floor = ctypes.CDLL(os.environ["TRIALS_FLOOR"])
    with open("/proc/self/maps") as maps:
        path = next(line.split()[-1] for line in maps if "/libcupti" in line)
    if result := floor.floor_start(ctypes.c_void_p(ctypes.CDLL(path)._handle)):
        raise RuntimeError(f"floor: CUPTI error {result}")
    yield
    floor.floor_stop()


@contextlib.contextmanager
def under_torch() -> Iterator[None]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as p:
        yield
        began = time.perf_counter()
    p.export_chrome_trace("run.json")
    print(f"stopping and writing took {time.perf_counter() - began:.1f} s")


@contextlib.contextmanager
def under_torch_with_stacks() -> Iterator[None]:
    """Never stops, as putting millions of Python calls together would take minutes."""
    profile = torch.profiler.profile(with_stack=True)
    profile.start()
    yield
    os._exit(0)


@contextlib.contextmanager
def under_proton() -> Iterator[None]:
    from triton import profiler

    profiler.start("run", backend="cupti")
    yield
    profiler.finalize()


MODES: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {
    "": contextlib.nullcontext,
    "floor": under_floor,
    "torch": under_torch,
    "torch with stacks": under_torch_with_stacks,
    "proton": under_proton,
}


def main() -> None:
    """Keeps the first turn's profiler on to the end."""
    workloads = Workloads()
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    with connection.makefile() as requests, contextlib.ExitStack() as profilers:
        for turn, request in enumerate(map(json.loads, requests)):
            if turn == 0:
                profilers.enter_context(MODES[request["Mode"]]())
            name = request["Workload"]
            connection.sendall(json.dumps({name: workloads.time(name)}).encode())


if __name__ == "__main__":
    main()
