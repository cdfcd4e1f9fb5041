"""What is fitted in closed form before the network trains: standardisation and the linear stage."""

import numpy as np
import torch
from torch import Tensor

from stationgcn.data.transform import Scale
from stationgcn.network.ensemble import Ensemble
from stationgcn.network.losses import MEAN_MISS
from stationgcn.network.ridge import fit_ridges
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.windows import Standing

DRY = 0.35  # how far below the bound a dry case is put, in mean wet values


def fit_standardisation(ensemble: Ensemble, examples: Examples) -> Tensor:
    """Fit each member's on its training samples. Returns the standard deviation, [member, 1, 1, input],
    of the part of each standardised input that the stations of a sample share."""
    inputs = torch.from_numpy(examples.inputs)
    means = inputs.mean(dim=1)
    within = torch.cat(
        [(part - part.mean(dim=1, keepdim=True)).square().mean(dim=1) for part in inputs.split(16)]
    )
    lowest, highest = inputs.amin(dim=1), inputs.amax(dim=1)
    shared = torch.zeros_like(ensemble.mean)
    for member in range(ensemble.members):
        own = torch.from_numpy(examples.time_fold != member)
        between = means[own].var(dim=0, correction=0)
        spread = (between + within[own].mean(dim=0)).sqrt()
        ensemble.mean[member] = means[own].mean(dim=0)
        ensemble.lowest[member], ensemble.highest[member] = lowest[own].amin(dim=0), highest[own].amax(dim=0)
        ensemble.gain[member] = torch.where(spread > 1e-5 * (1 + ensemble.mean[member].abs()), 1 / spread, 0)
        shared[member] = between.sqrt() * ensemble.gain[member]
    return shared


def fit_linear(ensemble: Ensemble, examples: Examples, scale: Scale) -> tuple[Tensor, float]:
    """Regress the first guess's errors, and the logarithms of their sizes, on the inputs.

    Returns [member, sample, station, (shifts, then log spreads)], and the shifts' discount on shared errors.
    """
    outputs, members = ensemble.shape.outputs, ensemble.members
    unseen, grain = examples.standing == Standing.UNSEEN, scale.grain
    typical = np.abs(examples.residual[np.isfinite(examples.residual)]).mean() + 0.01 * grain
    sizes = np.log(np.abs(examples.residual) / typical + 0.3)
    fits = [
        fit_ridges(examples, [_latent(examples, scale), sizes], members, unseen=kind)
        for kind in (False, True)
    ]
    for stage, both in zip(ensemble.linear, fits, strict=True):
        stage[:] = torch.from_numpy(np.concatenate([fit.weights for fit in both], axis=-1))

    inputs, seen = torch.from_numpy(examples.inputs), torch.from_numpy(~unseen)[..., None].float()
    fitted = torch.empty(members, *unseen.shape, 2 * outputs)
    size = max(4096 // inputs.shape[1], 1)
    for rows, known, result in zip(
        inputs.split(size), seen.split(size), fitted.split(size, dim=1), strict=True
    ):
        result[:] = ensemble.regress(rows.expand(members, -1, -1, -1), known.expand(members, -1, -1, -1))

    for member in range(members):
        rows = torch.from_numpy(examples.trained_by(member))
        shift, log_spread = fitted[member][rows].split(outputs, dim=-1)
        miss = (torch.from_numpy(examples.residual)[rows] - shift).abs()
        unit, level = (
            (part.nanmean(dim=0).nan_to_num(typical) + 0.01 * grain)
            for part in (miss, miss / log_spread.exp())
        )
        ensemble.unit[member] = 1.25 * unit
        constant = (level / MEAN_MISS).log()
        ensemble.linear[:, member, -1, outputs:] += constant
        fitted[member, ..., outputs:] += constant
    return fitted, fits[0][0].discount


def _latent(examples: Examples, scale: Scale) -> np.ndarray:
    """The residuals, with dry cases moved below the bound, where the centre of a dry forecast belongs."""
    if not scale.censored or scale.low is None:
        return examples.residual
    dry = examples.observed <= scale.low
    wet = scale.forward(examples.observed[examples.observed > scale.low])
    return examples.residual - dry * np.float32(DRY * wet.sum() / max(len(wet), 1))
