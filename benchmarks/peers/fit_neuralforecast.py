"""NHITS from neuralforecast, without its Lightning trainer."""

import torch
from neural import Forward, Network
from neuralforecast.models import NHITS
from problem import WINDOW, Problem, serve
from torch import Tensor, nn


def nhits(problem: Problem, channels: int) -> tuple[nn.Module, Forward]:
    def forward(model: nn.Module, windows: Tensor, hours: Tensor) -> Tensor:
        rows = windows.transpose(1, 2).flatten(0, 1)
        target = rows[..., :1]
        batch = {
            "insample_y": target,
            "insample_mask": torch.ones_like(target),
            "hist_exog": rows[..., 1:],
            "stat_exog": torch.eye(stations).repeat(len(windows), 1),
            "futr_exog": None,
        }
        return (model(batch) - target[:, -1:]).view(len(windows), stations, -1)

    stations = len(problem.edges)
    past = [f"channel {number}" for number in range(1, channels)]
    static = [f"station {number}" for number in range(stations)]
    units = 3 * [[128, 128]]  # learns sooner than the default
    model = NHITS(problem.horizon, WINDOW, hist_exog_list=past, stat_exog_list=static, mlp_units=units)
    return model, forward


if __name__ == "__main__":
    serve({"NHITS": Network(nhits, 32, 0.002)})
