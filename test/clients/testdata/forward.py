"""One forward pass, in the range "forward". usage: forward.py [profile]

With `profile` it runs under torch.profiler, and prints how many kernels that finds on each line.
Every line calls a function, as torch.profiler sees no line in an operator such as `+`.
"""

import collections
import json
import re
import sys
from typing import Any

import torch
from torch import nn
from torch.nn import functional

LAUNCH = re.compile(r"cu(da)?Launch\w*Kernel")


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(256)
        self.up = nn.Linear(256, 1024)
        self.down = nn.Linear(1024, 256)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.norm(x)
        heads = y.view(8, 128, 4, 64).transpose(1, 2)
        y = functional.scaled_dot_product_attention(heads, heads, heads)
        y = y.transpose(1, 2).reshape(8, 128, 256).mul(0.5)
        y = self.up(y)
        y = functional.gelu(y)
        y = self.down(y)
        return torch.add(x, y)


def forward() -> None:
    x = embedding(ids)
    for block in blocks:
        x = block(x)
    x = torch.softmax(x, -1)
    x.sum()


def count(event: Any, line: int, lines: collections.Counter[int]) -> None:
    if LAUNCH.match(event.name):
        lines[line] += 1
        return
    caller = getattr(event.extra_fields, "caller", None)
    if caller and caller.file_name.endswith("forward.py"):
        line = caller.line_number
    for child in event.children:
        count(child, line, lines)


with torch.device("cuda"):
    embedding, blocks = nn.Embedding(100, 256), [Block() for _ in range(3)]
    ids = torch.randint(100, (8, 128))
forward()
if "profile" in sys.argv:
    with torch.profiler.profile(with_stack=True) as profile:
        forward()
    lines: collections.Counter[int] = collections.Counter()
    for root in profile.profiler.kineto_results.experimental_event_tree():
        count(root, 0, lines)
    print("lines", json.dumps(lines))
else:
    with torch.cuda.nvtx.range("forward"):
        forward()
torch.cuda.synchronize()
