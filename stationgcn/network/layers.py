"""Layers for several networks at once. Tensors are [fold, node, ..., feature]."""

from typing import Any

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from stationgcn.config.settings import Fusion


class Adjacency:
    """A sparse [node, node] matrix on a device, repeated for each fold. Call it to multiply."""

    def __init__(self, matrix: sparse.csr_array, *, folds: int = 1, device: torch.device | str = "cpu"):
        blocks = sparse.csr_array(sparse.block_diag([matrix] * folds))
        self.matrix = _as_tensors(blocks, device)
        self.transpose = _as_tensors(sparse.csr_array(blocks.T), device)

    def __call__(self, values: Tensor) -> Tensor:
        flat = values.reshape(values.shape[0] * values.shape[1], -1)
        return _Propagate.apply(flat, self).view(values.shape)


class _Propagate(torch.autograd.Function):
    """A CSR product as a weighted embedding bag, which is fast and repeatable on every device."""

    @staticmethod
    def forward(context: Any, values: Tensor, adjacency: Adjacency) -> Tensor:
        context.adjacency = adjacency
        return _product(adjacency.matrix, values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _product(context.adjacency.transpose, gradients[0]), None


def _as_tensors(matrix: sparse.csr_array, device: torch.device | str) -> tuple[Tensor, Tensor, Tensor]:
    """Each entry's column, where each row starts, and each entry's value."""
    return (
        torch.tensor(matrix.indices, dtype=torch.int64, device=device),
        torch.tensor(matrix.indptr[:-1], dtype=torch.int64, device=device),
        torch.tensor(matrix.data, dtype=torch.float32, device=device),
    )


def _product(matrix: tuple[Tensor, Tensor, Tensor], values: Tensor) -> Tensor:
    indices, offsets, weights = matrix
    values = values.detach().contiguous()
    return functional.embedding_bag(
        indices, values, offsets, mode="sum", per_sample_weights=weights.to(values)
    )


class Dense(nn.Module):
    """An affine map of the last axis, with separate weights for each fold."""

    def __init__(self, inputs: int, outputs: int, *, folds: int = 1, bias: bool = True, gain: float = 1.0):
        super().__init__()
        limit = gain * (3 / inputs) ** 0.5  # at a gain of 1, outputs start with the inputs' variance
        self.weight = nn.Parameter(torch.empty(folds, inputs, outputs).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(folds, 1, outputs)) if bias else None

    def forward(self, values: Tensor) -> Tensor:
        flat = values.reshape(len(values), -1, values.shape[-1])
        weight = self.weight.to(flat.dtype)
        if self.bias is None:
            mapped = torch.bmm(flat, weight)
        else:
            mapped = torch.baddbmm(self.bias.to(flat.dtype), flat, weight)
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
