"""PyTorch's fused AdamW, called as a function.

The class `torch.optim.AdamW` gives the same weights, but imports PyTorch's compiler on first use. That takes
over a second, which is a third of a small training.
"""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

# The share of its running means that Adam keeps at each step.
GRADIENT_MEMORY = 0.9
SQUARE_MEMORY = 0.99  # shorter than the usual 0.999, since a training may have only 200 steps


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
                params=self.parameters,
                grads=gradients,
                exp_avgs=self.means,
                exp_avg_sqs=self.squares,
                max_exp_avg_sqs=[],
                state_steps=self.steps,
                fused=True,
                amsgrad=False,
                beta1=GRADIENT_MEMORY,
                beta2=SQUARE_MEMORY,
                lr=learning_rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
