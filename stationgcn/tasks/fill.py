"""`task: fill`. A sample is one time; the first guess is kriging, with interpolation in time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stationgcn.tasks.basis import DAY, Basis
from stationgcn.tasks.kriging import kriging_weights
from stationgcn.tasks.neighbours import first_known, mean_over, ratio, spread_over
from stationgcn.tasks.series import moving_mean, shifted, steps_since
from stationgcn.tasks.task import Task, between, standing_of
from stationgcn.tasks.windows import Samples, Windows

ROUNDS = 6  # in which filled neighbours improve each other
SLOW = 5  # cycles either side that make a station's usual offset
CARRIED_STEPS = 10_000


class _Gaps:
    """Where a [time, station] series is known, and how far the known values lie from each place."""

    def __init__(self, known: np.ndarray):
        self.known = known
        self.before, self.after = steps_since(known), steps_since(known[::-1])[::-1]
        for steps in (self.before, self.after):
            steps[steps > len(known)] = 10**6
        self._time, self._station = np.nonzero(~known)
        self._back, self._ahead = self.before[~known], self.after[~known]

    def bridge(self, values: np.ndarray, memory: float) -> np.ndarray:
        """Interpolate a zero-mean series whose autocorrelation fades by 1/e in `memory` steps."""
        back, ahead = (np.exp(-(steps / memory).clip(max=30)) for steps in (self._back, self._ahead))
        left = values[(self._time - self._back).clip(0), self._station]
        right = values[(self._time + self._ahead).clip(max=len(values) - 1), self._station]
        total = back * (1 - ahead**2) * first_known(left, 0) + ahead * (1 - back**2) * first_known(right, 0)
        result = values.copy()
        result[self._time, self._station] = total / (1 - (back * ahead) ** 2)
        return result


@dataclass(frozen=True)
class _Analysis:
    """The whole record, completed. All are [time, station], lifted."""

    values: np.ndarray
    gaps: _Gaps
    complete: np.ndarray
    kriged: np.ndarray  # from the completed neighbours, without the station itself
    usual: np.ndarray  # the station's slowly changing offset from that
    in_time: np.ndarray  # from the station's own record alone
    support: np.ndarray  # the share of the kriging weight that lies on measured values


class Fill(Task):
    baselines = ("interpolation", "inverse_distance")
    looks_ahead = True

    @staticmethod
    def lookback(basis: Basis) -> np.timedelta64:
        return CARRIED_STEPS * basis.step

    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        times = self.times[between(self.times, start, end)]
        return Samples(times, times[:, None])

    @cached_property
    def _analysis(self) -> _Analysis:
        values = self.scale.lift(self.scale.forward(self.observed(self.target, self.times)))
        gaps, reach = _Gaps(np.isfinite(values)), self.basis.steps(SLOW * self.basis.cycle)
        weights = kriging_weights(values, self.neighbours.graph)
        in_time, level = _interpolate(values, gaps, reach)
        support = spread_over(weights, gaps.known.astype(np.float32))

        mean = ratio(np.nansum(values, axis=0), gaps.known.sum(axis=0, dtype=np.float32))
        measured = first_known(mean_over(weights, values - mean), self.neighbours.close(values - mean))
        blend = np.exp(-np.minimum(gaps.before, gaps.after).clip(max=1000) / np.float32(6))
        complete = first_known(values, blend * in_time + (1 - blend) * (measured + mean), in_time)
        usual = level
        for _ in range(ROUNDS):
            kriged = spread_over(weights, complete)
            offset, usual = _interpolate(values - kriged, gaps, reach)
            complete = kriged + offset
        return _Analysis(values, gaps, complete, kriged, usual, in_time, support)

    def cut(self, samples: Samples) -> Windows:
        scale, near, field = self.scale, self.neighbours, self._analysis
        now = np.searchsorted(self.times, samples.issue_time)
        back, ahead, known = field.gaps.before[now], field.gaps.after[now], field.gaps.known[now]
        window = self.basis.steps(self.basis.settings.window)
        standing = standing_of(np.minimum(back, ahead) <= window, np.minimum(back, ahead) < len(self.times))
        here = field.complete[now]
        guess = scale.lower(here)
        share = (back / (back + ahead).clip(1)).astype(np.float32)

        def at(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
            return values[(now + steps[:, None]).clip(0, len(values) - 1)]

        def from_guess(values: np.ndarray) -> np.ndarray:
            return scale.wrap(scale.lower(values) - guess)

        def ends(values: np.ndarray, further: int = 0) -> np.ndarray:
            return np.stack([shifted(values, -back - further, now), shifted(values, ahead + further, now)])

        def line(values: np.ndarray) -> np.ndarray:
            left, right = ends(values)
            left, right = first_known(left, right), first_known(right, left)
            return left + share * (right - left)

        def bend(values: np.ndarray) -> np.ndarray:
            """How far a series strays, within the station's gap, from the line between the gap's ends."""
            return (values[now] - line(values)) * (standing == 0)

        offset = self._offset
        lags = np.unique(np.geomspace(1, max(window // 2, 1), 6).round().astype(int))
        nearness = np.exp2(-np.stack([back, ahead]).clip(max=200) / np.float32(4))
        edge = ends(offset)
        features = {
            "own window": from_guess(at(field.complete, np.concatenate([-lags[::-1], lags]))),
            "offset from neighbours": np.concatenate(
                [[offset[now], field.usual[now]], at(offset, np.array([-1, 1]))]
            ),
            "offsets at the gap's ends": np.concatenate(
                [
                    edge,
                    edge * nearness,
                    (ends(offset, 1) - edge) * nearness,
                    (ends(offset, 3) - edge) * nearness,
                ]
            ),
            "trends at the gap's ends": np.concatenate(
                [(ends(field.complete) - ends(field.complete, k)) * nearness for k in (1, 3)]
            ),
            "interpolation in time": from_guess(np.stack([line(field.values), field.in_time[now]])),
            "length of the gap": np.concatenate(
                [np.log1p(np.stack([back, ahead]).clip(max=20 * window)), nearness, [known]]
            ),
            "neighbours reporting": np.concatenate(
                [at(field.support, np.array([-2, 0, 2])), [near.wide(known.astype(np.float32))]]
            ),
            "neighbours' values": from_guess(
                np.stack(
                    [
                        near.close(here),
                        near.wide(here),
                        near.close(field.values[now]),
                        near.wide(field.values[now]),
                        *near.sectors(here),
                    ]
                )
            ),
            "neighbours' course": np.stack([bend(field.kriged), *(bend(values) for values in self._around)]),
            "level": np.stack([here, first_known(near.whole(here), here)]),
            "size of recent errors": np.log(self._sizes(now, here) + scale.grain),
            **{name: np.stack([values[now], bend(values)]) for name, values in self._companions.items()},
            **self.setting(samples.issue_time, standing),
        }
        inverse_distance = first_known(near.close(field.values[now]), field.in_time[now])
        interpolation = first_known(line(field.values), inverse_distance)
        unfamiliar = scale.unfamiliar(self.observed(self.target, samples.issue_time)).astype(np.float32)
        return Windows(
            samples,
            features,
            guess=guess[..., None],
            wanted=~known,
            standing=standing,
            unfamiliar=near.close(unfamiliar) > 0.2,
            baselines={
                name: scale.inverse(scale.lower(values))[..., None]
                for name, values in zip(self.baselines, (interpolation, inverse_distance), strict=True)
            },
        )

    @cached_property
    def _offset(self) -> np.ndarray:
        field = self._analysis
        return field.complete - field.kriged - field.usual

    @cached_property
    def _around(self) -> list[np.ndarray]:
        return [mean(self._analysis.complete) for mean in (self.neighbours.close, self.neighbours.wide)]

    @cached_property
    def _errors(self) -> list[np.ndarray]:
        size = np.where(self._analysis.gaps.known, np.abs(self._offset), np.nan)
        lasting = ratio(np.nansum(size, axis=0), np.isfinite(size).sum(axis=0, dtype=np.float32))
        lasting = first_known(lasting, self.neighbours.close(lasting), 0)
        reach = self.basis.steps(self.basis.settings.window)
        return [
            lasting + moving_mean(size - lasting, steps, steps, prior=2)
            for steps in (reach // 3 + 1, 4 * reach)
        ]

    def _sizes(self, now: np.ndarray, here: np.ndarray) -> np.ndarray:
        own = np.stack([size[now] for size in self._errors])
        roughness = np.abs(here - self._analysis.kriged[now])
        return first_known(
            np.concatenate([own, self.neighbours.close(np.stack([own[0], roughness]))]), 0
        ).clip(0)

    @cached_property
    def _companions(self) -> dict[str, np.ndarray]:
        """Other series that the target may follow: its own daily course, and the other variables."""
        field, companions = self._analysis, {}
        if self.basis.step < DAY:
            period = round(DAY / self.basis.step)
            wobble = field.values - moving_mean(field.complete, period // 2, (period - 1) // 2)
            offset = np.where(field.gaps.known, self._offset, np.nan)
            companions |= {
                "daily course": _daily_mean(wobble, period),
                "daily offset": _daily_mean(offset, period),
            }
        for name, scale in self.basis.observed_scales.items():
            if name != self.target:
                values = scale.lift(scale.forward(self.observed(name, self.times)))
                companions[f"observed {name}"] = values - first_known(self.neighbours.close(values), 0)
        return companions


def _interpolate(values: np.ndarray, gaps: _Gaps, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The series with its gaps bridged, and the slow level that long gaps fall back on."""
    mean = np.nansum(values, axis=0) / (gaps.known.sum(axis=0, dtype=np.float32) + 1)
    level = mean + moving_mean(values - mean, reach, reach, prior=reach / 2)
    quick = values - level
    pairs = np.abs(quick[1:] - quick[:-1]) ** 2
    jumps = np.nansum(pairs) / max(np.isfinite(pairs).sum(), 1)
    variance = np.nansum(np.abs(quick) ** 2) / max(gaps.known.sum(), 1)
    correlation = np.clip(1 - jumps / (2 * variance + 1e-12), 0.05, 0.995)
    return level + gaps.bridge(quick, -1 / float(np.log(correlation))), level


def _daily_mean(values: np.ndarray, period: int) -> np.ndarray:
    """The mean at the same time of day over two weeks either side."""
    padded = np.pad(values, ((0, -len(values) % period), (0, 0)), constant_values=np.nan)
    means = moving_mean(padded.reshape(-1, period * values.shape[1]), 14, 14, prior=2)
    return means.reshape(padded.shape)[: len(values)]
