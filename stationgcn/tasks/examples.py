"""Training examples: windows cut from a partly hidden record, their targets, and who holds them out."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.features.neighbours import Neighbours
from stationgcn.graph.stations import Graph
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.hiding import LOST_RUNS, hide_gaps, hide_stations
from stationgcn.tasks.registry import TASKS
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Guesses, Samples, Standing, Windows

MOST_NUMBERS = 200_000_000  # held at once, 0.8 GB; a longer record is sampled evenly
PARTS = 32  # each hides other stations
LEAST_ROWS = 60_000  # short records are cut several times, hidden differently each time
FILL_ROWS = 2_000_000


@dataclass(frozen=True)
class Examples(Guesses):
    widths: dict[str, int]  # the features, and how many inputs each gives
    inputs: np.ndarray  # [sample, station, input]
    observed: np.ndarray  # [sample, station, output] in the user's units; NaN where there is no target
    residual: np.ndarray  # [sample, station, output] what the guess leaves, in the working space
    time_fold: np.ndarray  # [sample] the member that holds the sample out
    station_fold: np.ndarray  # [station] the member that never trains on the station as a new site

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

    probe = truth.cut(samples[:1])
    per_sample = probe.inputs().size + probe.guess.size * (8 + 2 * settings.model.members)
    parts = _parts(truth, len(samples), MOST_NUMBERS // per_sample, rng)
    chosen = np.concatenate(parts)
    arrays = {
        name: np.empty((len(chosen), *part.shape[1:]), part.dtype)
        for name, part in _arrays(probe, truth).items()
    }
    for part, end in zip(parts, np.cumsum([len(part) for part in parts]), strict=True):
        for name, values in _arrays(
            _partly_hidden(truth, samples[part], rng).cut(samples[part]), truth
        ).items():
            arrays[name][end - len(part) : end] = values
    if np.isnan(arrays["observed"]).all() or len(np.unique(folds[chosen])) < settings.model.members:
        raise InputError(
            f"too few cases with an observed {settings.target!r} to train on; give a longer record"
        )
    baselines = {name: arrays.pop(name) for name in truth.baselines}
    return Examples(
        samples=samples[chosen],
        baselines=baselines,
        widths=probe.widths,
        residual=basis.scale.wrap(basis.scale.forward(arrays["observed"]) - arrays["guess"]),
        time_fold=folds[chosen],
        station_fold=np.cumsum(graph.anchors) % settings.model.members,
        **arrays,
    )


def _arrays(windows: Windows, truth: Task) -> dict[str, np.ndarray]:
    """All that has a sample axis. Targets come from `truth`, which the windows' task cannot see."""
    seen = truth.observed(truth.target, windows.samples.time).transpose(0, 2, 1)
    numbers = {"guess": windows.guess, "least_error": windows.least_error, **windows.baselines}
    return {name: values.astype(np.float32, copy=False) for name, values in numbers.items()} | {
        "inputs": windows.inputs(),
        "observed": np.where(windows.wanted[..., None], seen, np.nan),
        "standing": windows.standing,
        "unfamiliar": windows.unfamiliar,
        "unrest": windows.unrest,
    }


def time_folds(samples: Samples, members: int) -> np.ndarray:
    """Deal blocks of valid times to the members in turn. A sample that straddles two blocks gets -1."""
    times = np.unique(samples.time)
    rounds = np.clip(len(times) // (members * 8 * samples.time.shape[1]), 1, 4)
    block = np.searchsorted(times, samples.time[:, [0, -1]]) * (members * rounds) // max(len(times), 1)
    return np.where(block[:, 0] == block[:, 1], block[:, 0] % members, -1)


def _parts(task: Task, count: int, most: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Indices of at most about `most` samples, in groups that share one hiding."""
    settings, rows = task.basis.settings, count * task.data.sizes["station"]
    passes = int(
        np.clip(FILL_ROWS // rows, 4, PARTS) if task.looks_ahead else np.clip(LEAST_ROWS // rows, 1, 4)
    )
    share = min(settings.training.epochs or 1, 1)
    size = min(max(min(most // passes, round(share * count)), 16 * settings.model.members // passes), count)

    def draw() -> np.ndarray:
        """One from each of `size` equal stretches."""
        edges = np.arange(size + 1) * count // size
        return rng.integers(edges[:-1], edges[1:])

    if task.looks_ahead:  # each hiding costs an analysis of the whole record, so it serves all times
        return [draw() for _ in range(passes)]
    return np.array_split(draw(), min(max(round(share * PARTS), 8), size)) * passes


def _partly_hidden(task: Task, samples: Samples, rng: np.random.Generator) -> Task:
    data, basis = task.data, task.basis
    rejected, window = data["rejected"], basis.steps(basis.settings.window)
    if task.looks_ahead:
        missing = rejected.values | np.isnan(data["observed"].values)
        hidden = hide_gaps(missing, basis.layout.variables.index(task.target), window, rng)
    else:
        since = int(np.searchsorted(task.times, samples.issue_time[0]))
        hidden = hide_stations((len(task.times), data.sizes["station"]), since, window, rng)
    if basis.settings.task == "forecast" and task.forecast and rng.random() < LOST_RUNS:
        data = data.isel(issue_time=slice(0))
    return type(task)(data.assign(rejected=(rejected.dims, rejected.values | hidden)), basis, task.neighbours)
