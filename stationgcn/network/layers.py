"""Layers for several networks at once. Tensors are [member, node, ..., feature]."""

from typing import Any

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from stationgcn.config.settings import Fusion


class Adjacency:
    """A sparse [node, node] matrix on a device, repeated for each member. Call it to multiply."""

    def __init__(self, matrix: sparse.csr_array, *, members: int = 1, device: torch.device | str = "cpu"):
        blocks = sparse.csr_array(sparse.block_diag([matrix] * members))
        self.rows, self.columns = (
            (
                torch.tensor(part.indices, dtype=torch.int64, device=device),
                torch.tensor(part.indptr[:-1], dtype=torch.int64, device=device),
                torch.tensor(part.data, dtype=torch.float32, device=device),
            )
            for part in (blocks, sparse.csr_array(blocks.T))
        )

    def __call__(self, values: Tensor) -> Tensor:
        flat = values.reshape(values.shape[0] * values.shape[1], -1)
        return _Propagate.apply(flat, self).view(values.shape)


class _Propagate(torch.autograd.Function):
    """A CSR product as a weighted embedding bag, which is fast and repeatable on every device."""

    @staticmethod
    def forward(context: Any, values: Tensor, adjacency: Adjacency) -> Tensor:
        context.adjacency = adjacency
        return _product(adjacency.rows, values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _product(context.adjacency.columns, gradients[0]), None


def _product(matrix: tuple[Tensor, Tensor, Tensor], values: Tensor) -> Tensor:
    indices, offsets, weights = matrix
    values = values.detach().contiguous()
    return functional.embedding_bag(
        indices, values, offsets, mode="sum", per_sample_weights=weights.to(values)
    )


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        result = values.to(torch.float32, copy=True).mul_(2).sigmoid_().mul_(2).sub_(1).to(values.dtype)
        context.save_for_backward(result)
        return result

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradients[0], context.saved_tensors[0])


def tanh(values: Tensor) -> Tensor:
    """`2 sigmoid(2x) - 1`, which is several times faster than `torch.tanh` on AMD processors."""
    return _Tanh.apply(values) if values.is_cpu else values.tanh()


class Dense(nn.Module):
    """An affine map of the last axis, with separate weights for each member."""

    def __init__(self, inputs: int, outputs: int, *, members: int = 1, bias: bool = True, gain: float = 1.0):
        super().__init__()
        limit = gain * (3 / inputs) ** 0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs)) if bias else None

    def forward(self, values: Tensor) -> Tensor:
        flat = values.reshape(len(values), -1, values.shape[-1])
        weight = self.weight.to(flat.dtype)
        mapped = (
            torch.bmm(flat, weight) if self.bias is None else self.bias.to(flat.dtype).baddbmm(flat, weight)
        )
        return mapped.view(*values.shape[:-1], -1)


class GraphConvolution(Dense):
    """`Â X W + b` (Kipf and Welling, 2017)."""

    def forward(self, values: Tensor, adjacency: Adjacency) -> Tensor:  # type: ignore[override]
        return super().forward(adjacency(values))


def fuse(first: Tensor, second: Tensor, how: Fusion) -> Tensor:
    """Join two branches of equal width (Hong et al., 2021). `concat` doubles the width."""
    if how == "concat":
        return torch.cat([first, second], dim=-1)
    return first + second if how == "add" else first * second
