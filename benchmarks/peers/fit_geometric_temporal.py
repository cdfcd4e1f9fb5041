"""A3T-GCN from torch-geometric-temporal, with the linear head of that library's example."""

import torch
from neural import Forward, Network
from problem import WINDOW, Problem, serve
from torch import Tensor, nn
from torch_geometric.nn import DenseGCNConv
from torch_geometric_temporal.nn.recurrent import A3TGCN2

HIDDEN = 32


def a3tgcn(problem: Problem, channels: int) -> tuple[nn.Module, Forward]:
    def forward(model: A3TGCN2, windows: Tensor, hours: Tensor) -> Tensor:
        return model.head(model(windows.permute(0, 2, 3, 1), edges).relu())

    edges = torch.from_numpy(problem.edges)
    model = A3TGCN2(channels, HIDDEN, WINDOW, batch_size=0)  # the batch size is not used
    model.head = nn.Linear(HIDDEN, problem.horizon)
    for gate in "zrh":  # the same convolution by dense products, which suit so few stations
        setattr(model._base_tgcn, f"conv_{gate}", DenseGCNConv(channels, HIDDEN))
    return model, forward


if __name__ == "__main__":
    serve({"A3T-GCN": Network(a3tgcn, 64, 0.01)})
