"""Adam with decoupled weight decay, on PyTorch's fused kernel.

The classes in `torch.optim` import the compiler on first use, which takes longer than a small training.
"""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class Adam:
    def __init__(self, network: nn.Module, *, weight_decay: float):
        self.parameters: list[Tensor] = list(network.parameters())
        self.weight_decay = weight_decay
        self.means = [torch.zeros_like(values) for values in self.parameters]
        self.squares = [torch.zeros_like(values) for values in self.parameters]
        self.steps = [values.new_zeros(()) for values in self.parameters]

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self.parameters)]
        with torch.no_grad():
            adamw(
                *(self.parameters, gradients, self.means, self.squares, [], self.steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=learning_rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
