"""FuNet's second branch (Hong et al., 2021): a 1-D CNN over each station's own window."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from stationgcn.network.layers import Dense

CHANNELS = 8
KERNEL = 4
STRIDE = 2


class WindowBranch(nn.Module):
    """Two strided convolutions, written as dense layers on patches so that all members run at once."""

    def __init__(self, window: int, hidden: int, *, members: int, activation: Callable[[Tensor], Tensor]):
        super().__init__()
        self.window, self.activation = window, activation
        reach, jump = KERNEL + (KERNEL - 1) * STRIDE, STRIDE**2
        places = max(0, -((reach - window) // jump)) + 1
        self.padding = reach + (places - 1) * jump - window  # at the old end, so the newest value counts
        self.first = Dense(KERNEL, CHANNELS, members=members)
        self.second = Dense(KERNEL * CHANNELS, 2 * CHANNELS, members=members)
        self.leave = Dense(places * 2 * CHANNELS, hidden, members=members)

    def forward(self, inputs: Tensor) -> Tensor:
        """[member, station, sample, input] → [member, station, sample, hidden]"""
        series = functional.pad(inputs[..., : self.window], (self.padding, 0))
        hidden = self.activation(self.first(series.unfold(-1, KERNEL, STRIDE)))
        hidden = self.activation(self.second(hidden.unfold(-2, KERNEL, STRIDE).flatten(-2)))
        return self.activation(self.leave(hidden.flatten(-2)))
