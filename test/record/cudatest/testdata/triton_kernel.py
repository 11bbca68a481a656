"""Launches a Triton kernel 50 times."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_one(values: tl.tensor, block: tl.constexpr) -> None:
    at = values + tl.program_id(0) * block + tl.arange(0, block)
    tl.store(at, tl.load(at) + 1)


def main() -> None:
    x = torch.zeros(1024).cuda()
    for _ in range(50):
        add_one[(4,)](x, block=256)
    print(f"result {x.cpu().sum().item():.0f}")


if __name__ == "__main__":
    main()
