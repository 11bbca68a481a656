"""Twelve training steps of a small Llama, with four planted problems.

usage: train.py [fixed] [no-loader] [no-copy] [no-wait] [no-leak] [nvtx]

`fixed` removes all the problems, and `no-...` one of them. `nvtx` adds ranges.
"""

import contextlib
import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset
from transformers import LlamaConfig, LlamaForCausalLM

region = torch.cuda.nvtx.range if "nvtx" in sys.argv else contextlib.nullcontext


def planted(problem: str) -> bool:
    return "fixed" not in sys.argv and f"no-{problem}" not in sys.argv


class Tokens(Dataset):
    def __len__(self) -> int:
        return 8 * 12

    def __getitem__(self, i: int) -> torch.Tensor:
        if planted("loader"):
            time.sleep(0.004)  # planted: a slow loader
        return torch.full((512,), i + 1)


config = LlamaConfig(
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=4,
    num_attention_heads=16,
    num_key_value_heads=4,
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
side = torch.ones(16 << 20, device="cpu" if planted("copy") else "cuda")
kept, total = [], 0.0
for i, ids in enumerate(DataLoader(Tokens(), batch_size=8, pin_memory=True)):
    if i == 2:
        torch.cuda.synchronize()
        start = time.perf_counter()
    with region("step"):
        ids = ids.cuda(non_blocking=True)
        weight = side.cuda()  # planted: a pageable copy of 64 MiB
        with region("forward"):
            out = model(input_ids=ids, labels=ids)
            loss = out.loss * weight[0]
        with region("backward"):
            loss.backward()
        with region("optimizer"):
            optimizer.step()
            optimizer.zero_grad()
        if planted("wait"):
            total += loss.item()  # planted: a wait in every step
        if planted("leak"):
            kept.append(out.logits.detach())  # planted: a leak of 250 MiB a step
torch.cuda.synchronize()
print(f"{(time.perf_counter() - start) * 100:.2f} ms a step")
