"""Training examples: windows cut from a partly hidden record, their targets, and who holds them out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from stationgcn.errors import InputError
from stationgcn.graph.stations import Graph
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.hiding import hide_gaps, hide_stations
from stationgcn.tasks.neighbours import Neighbours
from stationgcn.tasks.registry import TASKS
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Samples, Standing

MOST_NUMBERS = 200_000_000  # held at once, 0.8 GB; a longer record is sampled evenly
PARTS = 32  # each hides other stations
LEAST_ROWS = 60_000  # short records are cut several times, hidden differently each time
FILL_ROWS = 2_000_000


@dataclass(frozen=True)
class Examples:
    samples: Samples
    widths: dict[str, int]  # the features, and how many inputs each gives
    inputs: np.ndarray  # [sample, station, input]
    guess: np.ndarray  # [sample, station, output] in the working space
    observed: np.ndarray  # [sample, station, output] in the user's units; NaN where there is no target
    residual: np.ndarray  # [sample, station, output] what the guess leaves, in the working space
    standing: np.ndarray  # [sample, station]
    unrest: np.ndarray  # [sample]
    least_error: np.ndarray  # [sample, station]
    baselines: dict[str, np.ndarray]
    time_fold: np.ndarray  # [sample] the member that holds the sample out
    station_fold: np.ndarray  # [station] the member that never trains on the station as a new site

    @property
    def unfamiliar(self) -> np.ndarray:
        """[sample, station]: nothing in training is."""
        return np.zeros(self.standing.shape, bool)

    def trained_by(self, member: int) -> np.ndarray:
        """[sample, station]"""
        spared = (self.standing == Standing.UNSEEN) & (self.station_fold == member)
        return (self.time_fold != member)[:, None] & ~spared

    @property
    def held_out(self) -> np.ndarray:
        """[sample, station]: whether the member of the sample's fold has a fair error there."""
        return (self.standing != Standing.UNSEEN) | (self.station_fold == self.time_fold[:, None])


def draw_examples(data: xr.Dataset, basis: Basis, graph: Graph) -> Examples:
    settings = basis.settings
    rng = np.random.default_rng(settings.training.seed)
    truth = TASKS[settings.task](data, basis, Neighbours(graph))
    samples = truth.samples()
    reported = truth.times[np.isfinite(truth.observed(settings.target, truth.times)).any(axis=1)]
    samples = samples[np.flatnonzero(np.isin(samples.time, reported).any(axis=1))]
    folds = time_folds(samples, settings.model.members)
    samples, folds = samples[folds >= 0], folds[folds >= 0]
    if len(np.unique(folds)) < settings.model.members:
        raise InputError(
            f"too few times with an observed {settings.target!r} to train on; give a longer record"
        )

    stations, outputs = data.sizes["station"], samples.time.shape[1]
    widths = truth.cut(samples[:1]).widths
    per_sample = stations * (sum(widths.values()) + outputs * (8 + 2 * settings.model.members))
    parts = _parts(truth, len(samples), max(MOST_NUMBERS // per_sample, 4 * settings.model.members), rng)
    chosen = np.concatenate(parts)
    shape = len(chosen), stations
    inputs = np.empty((*shape, sum(widths.values())), np.float32)
    guess, observed, *baselines = (
        np.empty((*shape, outputs), np.float32) for _ in range(2 + len(truth.baselines))
    )
    standing, unrest, least_error = (
        np.empty(shape, np.int8),
        np.empty(len(chosen)),
        np.empty(shape, np.float32),
    )
    for rows, part in _placed(parts):
        windows = _partly_hidden(truth, samples[part], rng).cut(samples[part])
        inputs[rows], guess[rows], standing[rows] = windows.inputs(), windows.guess, windows.standing
        unrest[rows], least_error[rows] = windows.unrest, windows.least_error
        seen = truth.observed(settings.target, samples.time[part]).transpose(0, 2, 1)
        observed[rows] = np.where(windows.wanted[..., None], seen, np.nan)
        for values, name in zip(baselines, truth.baselines, strict=True):
            values[rows] = windows.baselines[name]
    if np.isnan(observed).all():
        raise InputError(
            f"no station has both a forecast and an observation of {settings.target!r} at one time"
        )
    return Examples(
        samples[chosen],
        widths,
        inputs,
        guess,
        observed,
        basis.scale.wrap(basis.scale.forward(observed) - guess),
        standing,
        unrest,
        least_error,
        dict(zip(truth.baselines, baselines, strict=True)),
        folds[chosen],
        np.cumsum(graph.anchors) % settings.model.members,
    )


def time_folds(samples: Samples, members: int) -> np.ndarray:
    """Deal blocks of valid times to the members in turn. A sample that straddles two blocks gets -1."""
    times = np.unique(samples.time)
    rounds = np.clip(len(times) // (members * 8 * samples.time.shape[1]), 1, 4)
    block = np.searchsorted(times, samples.time[:, [0, -1]]) * (members * rounds) // max(len(times), 1)
    return np.where(block[:, 0] == block[:, 1], block[:, 0] % members, -1)


def _parts(task: Task, count: int, most: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Indices of samples, in groups that share one hiding."""
    rows = count * task.data.sizes["station"]
    if task.looks_ahead:  # each hiding costs an analysis of the whole record, so it serves all times
        passes = int(np.clip(FILL_ROWS // rows, 4, PARTS))
        return [np.sort(rng.permutation(count)[: most // passes + 1]) for _ in range(passes)]
    passes = int(np.clip(LEAST_ROWS // rows, 1, 4))
    chosen = np.sort(rng.permutation(count)[: most // passes])
    return np.array_split(chosen, min(PARTS, len(chosen))) * passes


def _placed(parts: list[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """Each part with its rows among all parts."""
    start = 0
    for part in parts:
        yield slice(start, start + len(part)), part
        start += len(part)


def _partly_hidden(task: Task, samples: Samples, rng: np.random.Generator) -> Task:
    data, basis = task.data, task.basis
    rejected, window = data["rejected"], basis.steps(basis.settings.window)
    if task.looks_ahead:
        missing = rejected.values | np.isnan(data["observed"].values)
        hidden = hide_gaps(missing, basis.layout.variables.index(task.target), window, rng)
    else:
        since = int(np.searchsorted(task.times, samples.issue_time[0]))
        hidden = hide_stations((len(task.times), data.sizes["station"]), since, window, rng)
    return type(task)(data.assign(rejected=(rejected.dims, rejected.values | hidden)), basis, task.neighbours)
