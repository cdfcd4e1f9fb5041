"""What is fitted in closed form before the network trains: the standardisation and the linear stage."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stationgcn.network.folds import PASS_ROWS, FoldModels
from stationgcn.network.head import Head
from stationgcn.network.ridge import fit_ridges
from stationgcn.network.training_set import TrainingSet

SAMPLES_AT_ONCE = 16  # whose variance is taken together, which bounds the memory
LEAST_VARIATION = 1e-5  # of an input's size; less is rounding, and the input counts as constant


@dataclass(frozen=True)
class LinearFit:
    parameters: Tensor  # [fold, sample, station, parameter] what the linear stage gives on the training set
    discount: float  # the share of the error common to a sample's stations that it left out of account


def fit_standardisation(models: FoldModels, training: TrainingSet) -> Tensor:
    """Fit each fold's on its own training samples.

    Returns [fold, 1, 1, input]: the standard deviation of the part of each standardised input that the
    stations of a sample share.
    """
    inputs = torch.from_numpy(training.inputs)
    # [sample, input] each, over the stations
    mean, least, most = inputs.mean(dim=1), inputs.amin(dim=1), inputs.amax(dim=1)
    variance = torch.cat(
        [
            (part - part.mean(dim=1, keepdim=True)).square().mean(dim=1)
            for part in inputs.split(SAMPLES_AT_ONCE)
        ]
    )
    shared_deviation = torch.zeros_like(models.input_mean)
    for fold in range(models.folds):
        own = torch.from_numpy(training.time_fold != fold)
        between_samples = mean[own].var(dim=0, correction=0)
        deviation = (between_samples + variance[own].mean(dim=0)).sqrt()
        models.input_mean[fold] = mean[own].mean(dim=0)
        models.input_min[fold] = least[own].amin(dim=0)
        models.input_max[fold] = most[own].amax(dim=0)
        varies = deviation > LEAST_VARIATION * (1 + models.input_mean[fold].abs())
        models.input_scale[fold] = torch.where(varies, 1 / deviation, 0)
        shared_deviation[fold] = between_samples.sqrt() * models.input_scale[fold]
    return shared_deviation


def fit_linear_stage(models: FoldModels, training: TrainingSet, head: Head) -> LinearFit:
    """Regress the head's targets on the inputs, apart for stations with a record and for new sites."""
    targets = head.regression_targets(training)
    with_record = fit_ridges(training, targets, new_sites=False)
    new_sites = fit_ridges(training, targets, new_sites=True)
    for weights, fits in zip(models.linear, (with_record, new_sites), strict=True):
        weights[:] = torch.from_numpy(np.concatenate([fit.weights for fit in fits], axis=-1))

    parameters = _on_training_set(models, training)
    offsets, scales = head.offsets_and_scales(training, parameters)
    models.linear[:, :, -1] += offsets
    models.output_scale[:] = scales[:, None, None]
    return LinearFit(parameters.add_(offsets[:, None, None]), with_record[0].discount)


def _on_training_set(models: FoldModels, training: TrainingSet) -> Tensor:
    """[fold, sample, station, parameter]"""
    inputs, is_new = torch.from_numpy(training.inputs), torch.from_numpy(training.is_new)[..., None]
    parameters = torch.empty(models.folds, *training.is_new.shape, models.shape.parameters)
    at_once = max(PASS_ROWS // inputs.shape[1], 1)
    for start in range(0, len(inputs), at_once):
        some = slice(start, start + at_once)
        parameters[:, some] = models.linear_stage(inputs[some].expand(models.folds, -1, -1, -1), is_new[some])
    return parameters
