"""Begins backward passes in several ways, each with an operator of its own."""

from typing import Any

import torch


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        return x + x

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient * 2  # in Python


torch.cuda.set_stream(torch.cuda.Stream())  # a graph cannot capture the default stream
x = torch.randn(1 << 20, device="cuda", requires_grad=True)
ones = torch.ones_like(x)
for _ in range(5):
    x.sin().backward(ones)  # with a gradient
    torch.autograd.grad(x.cos().sum(), x)  # as a function
    Double.apply(x).sum().backward()  # of Python

x.grad = None
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
    x.exp().sum().backward()  # in a graph
graph.replay()
torch.cuda.synchronize()
