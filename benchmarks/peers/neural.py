"""One plain training loop for all neural peers."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np
import torch
from problem import WINDOW, Predict, Problem
from torch import Tensor, nn

Forward = Callable[[nn.Module, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Network:
    """`forward` maps [issue, step, station, channel] and each issue's hour to [issue, station, lead]."""

    build: Callable[[Problem, int], tuple[nn.Module, Forward]]  # given the number of channels
    batch_size: int  # issues
    learning_rate: float

    def __call__(self, problem: Problem) -> Iterator[Predict]:
        """Adam at a constant rate. A running average of the weights is tested, so any step can be last."""
        torch.manual_seed(0)
        past = problem.series(problem.past)
        issues, changes = map(torch.from_numpy, problem.changes(past))
        seen, changes = changes.isfinite(), changes.nan_to_num()
        series, hours = torch.from_numpy(past), torch.from_numpy(problem.hours).long()
        whole = cache(lambda: torch.from_numpy(problem.series()))
        model, forward = self.build(problem, series.shape[-1])
        average = deepcopy(model).eval()
        averaged, current = (
            [weight for weight in net.state_dict().values() if weight.is_floating_point()]
            for net in (average, model)
        )
        optimiser = torch.optim.Adam(model.parameters(), self.learning_rate, fused=True)
        bfloat16 = torch.cpu._is_avx512_bf16_supported()

        def run(net: nn.Module, source: Tensor, at: Tensor) -> Tensor:
            with torch.autocast("cpu", enabled=bfloat16):
                return forward(net, source[at[:, None] + torch.arange(1 - WINDOW, 1)], hours[at]).float()

        @torch.no_grad()
        def predict() -> np.ndarray:
            parts = torch.from_numpy(problem.issues).split(64)
            return torch.cat([run(average, whole(), at) for at in parts]).numpy()

        batches = (batch for _ in count() for batch in torch.randperm(len(issues)).split(self.batch_size))
        for step, batch in enumerate(batches):
            miss = (run(model, series, issues[batch]) - changes[batch]) * seen[batch]
            optimiser.zero_grad()
            (miss.square() if problem.score == "rmse" else miss.abs()).mean().backward()
            optimiser.step()
            torch._foreach_lerp_(averaged, current, 9 / (step + 9))  # over about the last tenth of the steps
            yield predict
