"""Training examples: windows cut from a partly hidden record, what was observed, and their folds."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from stationgcn.config.errors import InputError
from stationgcn.features.catalogue import ChosenFeature
from stationgcn.features.situation import Samples
from stationgcn.tasks.task import SampleDraw, Task
from stationgcn.tasks.windows import Background, Windows

# Training holds at most so many numbers, which is 0.8 GB, and samples a longer record evenly.
MOST_NUMBERS = 200_000_000
# Besides the inputs, it holds for each output:
NUMBERS_PER_OUTPUT = 8  # the observation, the first guess, baselines and held-out predictions
NUMBERS_PER_OUTPUT_AND_FOLD = 2  # the linear stage's
LEAST_SAMPLES_PER_FOLD = 16

# Each fold is several blocks of time, so that it sees several seasons, unless they would be too short.
MOST_BLOCKS_PER_FOLD = 4
LEAST_BLOCK_HORIZONS = 8  # samples that straddle two blocks are lost, about one horizon at each edge
NO_FOLD = -1


@dataclass(frozen=True)
class Examples:
    features: tuple[ChosenFeature, ...]
    windows: Windows
    observed: np.ndarray  # [sample, station, output] in the user's units; NaN where nothing is to be learned
    residual: np.ndarray  # [sample, station, output] that less the first guess, transformed
    time_fold: np.ndarray  # [sample] the fold that holds the sample out
    station_fold: np.ndarray  # [station] the fold that never trains on the station as a new site


def draw_examples(task: Task, *, folds: int, share: float, seed: int) -> Examples:
    """`share` is that of the samples to use, where memory allows."""
    rng = np.random.default_rng(seed)
    samples = task.samples()
    samples = samples[np.flatnonzero(np.isin(samples.valid_time, task.observed_times()).any(axis=1))]
    time_fold = time_folds(samples, folds)
    samples, time_fold = samples[time_fold != NO_FOLD], time_fold[time_fold != NO_FOLD]
    if len(np.unique(time_fold)) < folds:
        raise _too_short(task, "times")

    features = task.choose_features(samples[:1])
    groups = _groups(task, samples, features, folds, share, rng)
    chosen = np.concatenate(groups)
    parts = (task.for_training(samples[group], rng).cut(samples[group], features) for group in groups)
    windows = _joined(parts, samples[chosen])

    # The windows were cut with some observations hidden; the task itself has them all.
    valid_time = windows.samples.valid_time
    leads = valid_time - windows.samples.issue_time[:, None]
    observed = task.record.verifying(task.target.name, valid_time, leads).transpose(0, 2, 1).copy()
    observed[~windows.background.wanted] = np.nan
    if np.isnan(observed).all() or len(np.unique(time_fold[chosen])) < folds:
        raise _too_short(task, "cases")
    return Examples(
        features=features,
        windows=windows,
        observed=observed,
        residual=task.transform.difference(task.transform.forward(observed), windows.background.first_guess),
        time_fold=time_fold[chosen],
        station_fold=np.cumsum(task.record.neighbours.graph.trained) % folds,
    )


def time_folds(samples: Samples, folds: int) -> np.ndarray:
    """[sample]: blocks of valid times go to the folds in turn. A sample in two blocks gets `NO_FOLD`."""
    times = np.unique(samples.valid_time)
    shortest_block = LEAST_BLOCK_HORIZONS * samples.valid_time.shape[1]
    blocks = folds * np.clip(len(times) // (folds * shortest_block), 1, MOST_BLOCKS_PER_FOLD)
    first_and_last = np.searchsorted(times, samples.valid_time[:, [0, -1]])
    first_block, last_block = (first_and_last * blocks // max(len(times), 1)).T
    return np.where(first_block == last_block, first_block % folds, NO_FOLD)


def _groups(
    task: Task,
    samples: Samples,
    features: tuple[ChosenFeature, ...],
    folds: int,
    share: float,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Indices of as many samples as are wanted and fit in memory, in groups that share what is hidden."""
    stations, outputs = task.record.station_count, task.outputs
    per_output = NUMBERS_PER_OUTPUT + folds * NUMBERS_PER_OUTPUT_AND_FOLD
    per_sample = stations * (sum(feature.width for feature in features) + outputs * per_output)
    passes = task.passes(len(samples) * stations)

    count = min(MOST_NUMBERS // per_sample // passes, round(share * len(samples)))
    count = min(max(count, LEAST_SAMPLES_PER_FOLD * folds // passes), len(samples))
    return task.hiding_groups(passes, SampleDraw(len(samples), count, share), rng)


def _joined(parts: Iterable[Windows], samples: Samples) -> Windows:
    """The parts end to end. Each is copied into place and let go, so that memory is taken only once."""
    inputs: dict[str, np.ndarray] = {}
    background: dict[str, np.ndarray] = {}
    baselines: dict[str, np.ndarray] = {}
    start = 0

    def place(whole: dict[str, np.ndarray], part: dict[str, np.ndarray]) -> None:
        for name, values in part.items():
            if name not in whole:
                number_type = np.float32 if values.dtype.kind == "f" else values.dtype
                whole[name] = np.empty((len(samples), *values.shape[1:]), number_type)
            whole[name][start : start + len(values)] = values

    for part in parts:
        place(inputs, {"inputs": part.inputs})
        place(background, {field.name: getattr(part.background, field.name) for field in fields(Background)})
        place(baselines, part.baselines)
        start += len(part.samples)
    return Windows(samples, inputs["inputs"], Background(**background), baselines)


def _too_short(task: Task, what: str) -> InputError:
    name = task.target.name
    return InputError(f"too few {what} with an observed {name!r} to train on; give a longer record")
