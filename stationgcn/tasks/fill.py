"""`task: fill`. A sample is one time; the first guess is kriging, with interpolation in time."""

from functools import cached_property

import numpy as np

from stationgcn.data.series import moving_mean
from stationgcn.features.analysis import NEVER, Analysis, Gaps, analyse
from stationgcn.features.neighbours import first_known
from stationgcn.tasks.basis import DAY, Basis
from stationgcn.tasks.task import Task, between, standing_of
from stationgcn.tasks.windows import Samples, Standing, Windows

SLOW = 5  # cycles either side that make a station's usual departure from its neighbours
CARRIED_STEPS = 10_000


class _Places:
    """Some times of the record, and the gap that each station is in. Methods read [time, station] series."""

    def __init__(self, gaps: Gaps, now: np.ndarray, window: int):
        self.now, self.known = now, gaps.known[now]
        self.reach = np.stack([gaps.before[now], gaps.after[now]])
        self.standing = standing_of(self.reach.min(axis=0) <= window, self.reach.min(axis=0) < NEVER)
        self.share = (self.reach[0] / self.reach.sum(axis=0).clip(1)).astype(np.float32)
        self.nearness = np.exp2(-self.reach.clip(max=200).astype(np.float32) / 4)
        self._last, self._stations = len(gaps.known) - 1, gaps.known.shape[1]
        self._cells: dict[int, np.ndarray] = {}

    def at(self, values: np.ndarray, *steps: int) -> np.ndarray:
        return values[(self.now + np.array(steps)[:, None]).clip(0, self._last)]

    def ends(self, values: np.ndarray, further: int = 0) -> np.ndarray:
        """[2, sample, station]: before and after the gap, or `further` steps out."""
        if further not in self._cells:
            times = self.now[:, None] + (self.reach + further) * np.array([-1, 1])[:, None, None]
            self._cells[further] = times.clip(0, self._last) * self._stations + np.arange(self._stations)
        return values.take(self._cells[further])

    def line(self, values: np.ndarray) -> np.ndarray:
        left, right = self.ends(values)
        left, right = first_known(left, right), first_known(right, left)
        return left + self.share * (right - left)

    def bend(self, values: np.ndarray) -> np.ndarray:
        """How far a series strays, within the station's gap, from the line between the gap's ends."""
        return (values[self.now] - self.line(values)) * (self.standing == Standing.REPORTING)


class Fill(Task):
    baselines = ("interpolation", "inverse_distance")
    looks_ahead = True

    @staticmethod
    def lookback(basis: Basis) -> np.timedelta64:
        return CARRIED_STEPS * basis.step

    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        times = self.times[between(self.times, start, end)]
        return Samples(times, times[:, None])

    def cut(self, samples: Samples) -> Windows:
        scale, near, field = self.scale, self.neighbours, self._analysis
        window = self.basis.steps(self.basis.settings.window)
        gap = _Places(field.gaps, np.searchsorted(self.times, samples.issue_time), window)
        here, measured = field.complete[gap.now], field.values[gap.now]
        guess = scale.lower(here)

        def from_guess(*values: np.ndarray) -> np.ndarray:
            return scale.wrap(scale.lower(np.stack(values)) - guess)

        lags = np.unique(np.geomspace(1, max(window // 2, 1), 6).round().astype(int))
        inverse_distance = near.close(measured)
        features = {
            "own window": from_guess(*gap.at(field.complete, *-lags[::-1], *lags)),
            "interpolation in time": from_guess(gap.line(field.values), field.in_time[gap.now]),
            "neighbours' values": from_guess(
                inverse_distance, near.wide(measured), *(values[gap.now] for values in self._around)
            ),
            "level": np.stack([here, first_known(near.whole(here), here)]),
            **self._own_record(gap, window),
            **self._neighbourhood(gap),
            **{
                name: np.stack([values[gap.now], gap.bend(values)])
                for name, values in self._companions.items()
            },
            **self.setting(samples.issue_time, gap.standing),
        }
        inverse_distance = first_known(inverse_distance, field.in_time[gap.now])
        classical = first_known(gap.line(field.values), inverse_distance), inverse_distance
        unfamiliar = scale.unfamiliar(self.observed(self.target, samples.issue_time)).astype(np.float32)
        return Windows(
            samples,
            features=features,
            guess=guess[..., None],
            wanted=~gap.known,
            standing=gap.standing,
            unfamiliar=near.close(unfamiliar) > 0.2,
            unrest=self.unrest(features["size of recent errors"][1]),
            least_error=self.least_error(gap.reach.min(axis=0), np.zeros(1)),
            baselines={
                name: scale.inverse(scale.lower(values))[..., None]
                for name, values in zip(self.baselines, classical, strict=True)
            },
        )

    def _own_record(self, gap: _Places, window: int) -> dict[str, np.ndarray]:
        field, edge = self._analysis, gap.ends(self._analysis.offset)
        beyond = [edge, *(gap.ends(field.offset, steps) - edge for steps in (1, 3))]
        trends = [gap.ends(field.complete) - gap.ends(field.complete, steps) for steps in (1, 3)]
        sizes = np.stack([size[gap.now] for size in self._sizes])
        sizes = np.concatenate(
            [sizes, self.neighbours.close(np.stack([sizes[0], np.abs(field.offset[gap.now])]))]
        )
        return {
            "offset from neighbours": np.concatenate(
                [gap.at(field.offset, -1, 0, 1), gap.at(field.usual, 0)]
            ),
            "offsets at the gap's ends": np.concatenate([edge, *(part * gap.nearness for part in beyond)]),
            "trends at the gap's ends": np.concatenate([part * gap.nearness for part in trends]),
            "length of the gap": np.concatenate(
                [
                    np.log1p(gap.reach.clip(max=20 * window), dtype=np.float32),
                    gap.nearness,
                    [gap.known, gap.share, gap.share * (1 - gap.share)],
                ]
            ),
            "size of recent errors": np.log(first_known(sizes, 0).clip(0) + self.scale.grain),
        }

    def _neighbourhood(self, gap: _Places) -> dict[str, np.ndarray]:
        field, (_, wide, *sectors) = self._analysis, self._around
        reporting = self.neighbours.wide(gap.known.astype(np.float32))
        trends = [gap.ends(wide, steps) - gap.ends(wide) for steps in (1, 3, 8)]
        return {
            "neighbours reporting": np.concatenate([gap.at(field.support, -2, 0, 2), [reporting]]),
            "neighbours' course": np.stack([gap.bend(values) for values in (field.kriged, *self._around)]),
            "neighbours' trends": np.concatenate(
                [
                    *trends,
                    gap.ends(wide) - wide[gap.now],
                    *(gap.at(side, -1, 1) - side[gap.now] for side in sectors),
                ]
            ),
        }

    @cached_property
    def _analysis(self) -> Analysis:
        values = self.scale.lift(self.scale.forward(self.observed(self.target, self.times)))
        return analyse(values, self.neighbours, self.basis.steps(SLOW * self.basis.cycle))

    @cached_property
    def _around(self) -> list[np.ndarray]:
        """Means of the completed neighbours: close, wide, and in the four directions."""
        near, complete = self.neighbours, self._analysis.complete
        means = near.close(complete), near.wide(complete), *near.sectors(complete)
        return [np.ascontiguousarray(mean) for mean in means]

    @cached_property
    def _sizes(self) -> list[np.ndarray]:
        """Mean absolute offsets around each time, over a third of a window and over four."""
        gaps, reach = self._analysis.gaps, self.basis.steps(self.basis.settings.window)
        size = np.where(gaps.known, np.abs(self._analysis.offset), np.nan)
        lasting = gaps.mean(size)
        lasting = first_known(lasting, self.neighbours.close(lasting), 0)
        return [lasting + moving_mean(size - lasting, n, n, prior=2) for n in (reach // 3 + 1, 4 * reach)]

    @cached_property
    def _companions(self) -> dict[str, np.ndarray]:
        """Other series that the target may follow: its own daily course, and the other variables."""
        field, companions = self._analysis, {}
        if self.basis.step < DAY:
            period = round(DAY / self.basis.step)
            wobble = field.values - moving_mean(field.complete, period // 2, (period - 1) // 2)
            companions["daily course"] = _daily_mean(wobble, period)
            companions["daily offset"] = _daily_mean(np.where(field.gaps.known, field.offset, np.nan), period)
        for name, scale in self.basis.observed_scales.items():
            if name != self.target:
                values = scale.lift(scale.forward(self.observed(name, self.times)))
                companions[f"observed {name}"] = values - first_known(self.neighbours.close(values), 0)
        return companions


def _daily_mean(values: np.ndarray, period: int) -> np.ndarray:
    """The mean at the same time of day over two weeks either side."""
    padded = np.pad(values, ((0, -len(values) % period), (0, 0)), constant_values=np.nan)
    means = moving_mean(padded.reshape(-1, period * values.shape[1]), 14, 14, prior=2)
    return means.reshape(padded.shape)[: len(values)]
