"""Prints the median time of a GPU-bound training step.

With the argument "proton", Proton samples PCs meanwhile.
"""

import statistics
import sys
import time

import torch


def main() -> None:
    layer = torch.nn.TransformerEncoderLayer(2048, 16, 8192, batch_first=True)
    layer = layer.to("cuda", torch.bfloat16)
    batch = torch.randn(16, 2048, 2048, device="cuda", dtype=torch.bfloat16)

    def step() -> float:
        began = time.perf_counter()
        layer(batch).sum().backward()
        torch.cuda.synchronize()
        return time.perf_counter() - began

    if sys.argv[1:] == ["proton"]:
        from triton import profiler

        profiler.start("proton", backend="cupti", mode="pcsampling")
        steps = 3  # it stops the GPU after each kernel
    else:
        steps = 60
    step()
    print("step-ms", 1000 * statistics.median(step() for _ in range(steps)))


if __name__ == "__main__":
    main()
