"""The optimiser."""

import torch
from torch import nn


class Optimiser:
    def __init__(self, network: nn.Module, *, weight_decay: float):
        self.adam = torch.optim.AdamW(
            network.parameters(), weight_decay=weight_decay, betas=(0.9, 0.99), fused=True
        )

    def step(self, learning_rate: float) -> None:
        self.adam.param_groups[0]["lr"] = learning_rate
        self.adam.step()
        self.adam.zero_grad()
