"""PyTorch workloads, chosen by the first argument.

Tensors are made on the host, so that the only kernels are those asked for.
"""

import collections
import json
import multiprocessing
import sys
from multiprocessing.process import BaseProcess
from pathlib import Path

import torch


def ones() -> torch.Tensor:
    return torch.ones(1024).cuda()


def show(x: torch.Tensor) -> None:
    print(f"result {x.cpu().flatten()[0].item():.4f}", flush=True)


def sines(count: int) -> None:
    x = ones()
    for _ in range(count):
        x.sin_()
    show(x)


def eager() -> None:
    x = ones()
    for _ in range(200):
        x.sin_()
    with torch.cuda.nvtx.range("cosines"):
        for _ in range(100):
            x.cos_()
    show(x)


def matrices() -> None:
    a = torch.ones(1024, 1024, dtype=torch.float16).cuda()
    for _ in range(3):
        b = a @ a
    show(b.float().sin_())


def graph() -> None:
    x = ones()
    x.sin_()  # loads the kernel ahead of the capture
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        for _ in range(10):
            x.sin_()
    for _ in range(20):
        captured.replay()
    show(x)


def loader() -> None:
    x = ones()  # the workers are forked from a process that uses the GPU
    batches = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(torch.ones(64, 8)),
        batch_size=4,
        num_workers=2,
        pin_memory=True,
        multiprocessing_context="fork",
    )
    for _ in range(2):
        for (batch,) in batches:
            x = batch.cuda(non_blocking=True).sin_()
    show(x)


def workers(kind: type[BaseProcess]) -> None:
    processes = [kind(target=sines, args=(count,)) for count in (10, 20)]
    for process in processes:
        process.start()
    sines(40)
    for process in processes:
        process.join()
        if process.exitcode != 0:
            sys.exit(f"a worker ended with {process.exitcode}")


def train() -> None:
    torch.manual_seed(0)
    model = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    x = torch.randn(8, 32, 64).cuda()
    for _ in range(5):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()


def profiler() -> torch.profiler.profile:
    kinds = torch.profiler.ProfilerActivity
    return torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA])


def train_profiled() -> None:
    """Writes torch.profiler's count of each kernel to counts.json."""
    torch.cuda.synchronize()
    with profiler() as profile:
        train()
    profile.export_chrome_trace("kineto.json")
    events = json.loads(Path("kineto.json").read_text())["traceEvents"]
    counts = collections.Counter(e["name"] for e in events if e.get("cat") == "kernel")
    Path("counts.json").write_text(json.dumps(counts))


def rival() -> None:
    sines(10)
    with profiler():
        sines(20)
    sines(40)


WORKLOADS = {
    "eager": eager,
    "matrices": matrices,
    "graph": graph,
    "loader": loader,
    "fork": lambda: workers(multiprocessing.get_context("fork").Process),
    "spawn": lambda: workers(multiprocessing.get_context("spawn").Process),
    "train": train,
    "train-profiled": train_profiled,
    "rival": rival,
}

if __name__ == "__main__":
    WORKLOADS[sys.argv[1]]()
