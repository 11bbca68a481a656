"""A Triton kernel with a hot line, and one that waits for memory."""

import torch
import triton
import triton.language as tl


@triton.jit
def planted(values: tl.tensor, block: tl.constexpr) -> None:
    at = values + tl.program_id(0) * block + tl.arange(0, block)
    v = tl.load(at)
    for _ in range(1000):
        v = v * 0.5 + 1
    for _ in range(16000):
        v = v * 0.7 + 2  # hot
    tl.store(at, v)


@triton.jit
def stream(source: tl.tensor, target: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + at, 2 * tl.load(source + at))  # memory


def main() -> None:
    n = 1 << 27
    x, y = torch.empty(n, device="cuda"), torch.empty(n, device="cuda")
    planted[(128,)](x, block=1024)
    stream[(n // 1024,)](x, y, block=1024)
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()
