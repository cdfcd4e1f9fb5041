"""STID and Graph WaveNet from torch-spatiotemporal."""

import torch
from neural import Forward, Network
from problem import WINDOW, Problem, serve
from torch import Tensor, nn
from tsl.nn.layers.graph_convs import DenseGraphConvOrderK
from tsl.nn.models import GraphWaveNetModel, STIDModel


def stid(problem: Problem, channels: int) -> tuple[nn.Module, Forward]:
    def forward(model: nn.Module, windows: Tensor, hours: Tensor) -> Tensor:
        return model(windows, hours[:, None])[..., 0].mT

    stations = len(problem.edges)
    return STIDModel(channels, stations, WINDOW, problem.horizon, n_exog_emb=24, output_size=1), forward


def graph_wavenet(problem: Problem, channels: int) -> tuple[nn.Module, Forward]:
    def forward(model: GraphWaveNetModel, windows: Tensor, hours: Tensor) -> Tensor:
        return model(windows[:, -model.receptive_field :], None)[..., 0].mT  # it reads no further back

    sizes = {"n_layers": 4, "dilation_mod": 4, "ff_size": 64, "dropout": 0}  # learns sooner than the default
    model = GraphWaveNetModel(channels, 1, problem.horizon, n_nodes=len(problem.edges), **sizes)
    supports = DenseGraphConvOrderK.compute_support(torch.from_numpy(problem.edges))
    for layer in model.sconvs:  # the same diffusion by dense products, which suit so few stations
        layer._support = [(support, None) for support in supports]
        layer.propagate = lambda support, x, weight: support @ x
    return model, forward


if __name__ == "__main__":
    serve({"STID": Network(stid, 32, 0.002), "Graph WaveNet": Network(graph_wavenet, 32, 0.003)})
