"""`task: correct`. A sample is one lead of one run; the first guess adds the station's running bias."""

from dataclasses import dataclass

import numpy as np

from stationgcn.tasks.basis import DAY, Basis, span
from stationgcn.tasks.neighbours import first_known, ratio
from stationgcn.tasks.series import position_in, rows_at
from stationgcn.tasks.task import Task, between, standing_of
from stationgcn.tasks.windows import Samples, Windows

HALF_LIVES = np.array([1.5, 4, 12, 40, 400])  # in cycles
GUESS = 2  # the half-life of the running bias
CLIMATE = [1, 3]  # the half-lives of the means that predictors depart from


@dataclass(frozen=True)
class _Past:
    """Exponentially weighted sums over earlier runs at the same lead: [half-life, sample, station]."""

    weight: np.ndarray
    error: np.ndarray
    size: np.ndarray  # of the errors
    anomalies: dict[str, np.ndarray]  # each predictor, less its own running means


class Correct(Task):
    baselines = ("raw", "running_bias")

    @staticmethod
    def memory(basis: Basis) -> np.timedelta64:
        """400 runs, and at least 60 cycles."""
        return max(min(400 * span(basis.issue_interval), 400 * basis.cycle), 60 * basis.cycle)

    @staticmethod
    def lookback(basis: Basis) -> np.timedelta64:
        settings = basis.settings
        return max(Correct.memory(basis), span(settings.window) + span(settings.delay) + 2 * basis.step)

    @property
    def issues(self) -> np.ndarray:
        return self.data.variables["issue_time"].values

    @property
    def leads(self) -> np.ndarray:
        return self.data.variables["lead"].values

    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        chosen = np.flatnonzero(between(self.issues, start, end))
        issue, lead = np.nonzero(np.isfinite(self.forecast[self.target][chosen]).any(axis=-1))
        return Samples(self.issues[chosen[issue]], (self.issues[chosen[issue]] + self.leads[lead])[:, None])

    def covered(self, samples: Samples) -> np.ndarray:
        return np.isfinite(self.forecast[self.target][self._locate(samples)])

    def _locate(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        lead = samples.time[:, 0] - samples.issue_time
        return position_in(self.issues, samples.issue_time), position_in(self.leads, lead)

    def cut(self, samples: Samples) -> Windows:
        scale, near = self.scale, self.neighbours
        now, valid, at = samples.issue_time, samples.time[:, 0], self._locate(samples)
        given = self.forecast[self.target][at]
        raw = scale.forward(given)
        past = self._past(*at)

        own = ratio(past.error, past.weight + (past.weight == 0))
        trusted = np.where(past.weight[-1] > 0, own, np.nan)
        trust = past.weight / (past.weight + 1)
        whole = first_known(near.whole(trusted * trust) / (near.whole(trusted * 0 + trust) + 0.02), 0)
        close, wide = (
            whole + first_known(mean((trusted - whole) * trust) / (mean(trusted * 0 + trust) + 0.02), 0)
            for mean in (near.close, near.wide)
        )
        lasting = (past.error[-1] + 0.5 * close[-1]) / (past.weight[-1] + 0.5)
        biases = (past.error + lasting) / (past.weight + 1)
        bias = biases[GUESS]
        guess = raw + bias
        lifted = scale.lift(guess)

        recent = self._recent(samples, guess, bias)
        standing = standing_of(recent.pop("reported"), past.weight[-1] > 0)
        size = self._sizes(past)
        anomaly = past.anomalies.pop(self.target)
        features = recent | {
            "running bias": np.concatenate([np.delete(biases, GUESS, axis=0) - bias, bias[None]]),
            "neighbours' bias": np.concatenate([close - bias, wide - bias, whole - bias]),
            "length of record": np.stack([trust[0], trust[GUESS], np.isfinite(raw)]),
            "size of recent errors": size,
            "raw forecast": scale.lift(raw),
            "raw forecast's anomaly": np.concatenate([anomaly, near.wide(anomaly)]),
            "neighbours' forecasts": scale.wrap(
                np.stack([scale.lower(mean(lifted)) for mean in (near.close, near.wide)]) - guess
            ),
            "other runs and leads": scale.wrap(self._other_forecasts(samples, at[0]) - raw),
            "ensemble spread": np.sqrt(self.data.variables["spread"].values[at]),
            "lead": np.sqrt((valid - now) / self.basis.cycle)[:, None],
            **{f"forecast {name}": values for name, values in past.anomalies.items()},
            **self.setting(valid, standing),
        }
        unfamiliar = [s.unfamiliar(self.forecast[name][at]) for name, s in self.basis.forecast_scales.items()]
        return Windows(
            samples,
            features,
            guess=first_known(guess, scale.centre)[..., None],
            wanted=np.isfinite(raw),
            standing=standing,
            unfamiliar=np.any(unfamiliar, axis=0),
            baselines={"raw": given[..., None], "running_bias": scale.inverse(guess)[..., None]},
        )

    def _past(self, issue: np.ndarray, lead: np.ndarray) -> _Past:
        shape = len(issue), self.data.sizes["station"]
        sums = np.zeros((3, len(HALF_LIVES), *shape), np.float32)
        scales = self.basis.forecast_scales
        anomalies = {
            name: np.zeros((len(CLIMATE), *shape), np.complex64 if scale.shape == "circular" else np.float32)
            for name, scale in scales.items()
        }
        for one in np.unique(lead):
            rows = np.flatnonzero(lead == one)
            now = self.issues[issue[rows]]
            runs = slice(
                np.searchsorted(self.issues, now.min() - self.memory(self.basis)), issue[rows].max() + 1
            )
            weights = self._weights(now, self.issues[runs], self.leads[one])
            seen = self.scale.forward(self.observed(self.target, self.issues[runs] + self.leads[one]))
            error = self.scale.wrap(seen - self.scale.forward(self.forecast[self.target][runs, one]))
            known = np.isfinite(error)
            error[~known] = 0
            for total, values in zip(sums, (known.astype(np.float32), error, np.abs(error)), strict=True):
                total[:, rows] = _weigh(weights, values)
            for name, scale in scales.items():
                values = scale.lift(scale.forward(self.forecast[name][runs, one]))
                known, current = np.isfinite(values), values[issue[rows] - runs.start]
                values[~known] = 0
                weight = _weigh(weights[CLIMATE], known.astype(np.float32))
                anomalies[name][:, rows] = (weight * current - _weigh(weights[CLIMATE], values)) / (
                    weight + 1
                )
        return _Past(sums[0], sums[1], sums[2], anomalies)

    def _weights(self, now: np.ndarray, runs: np.ndarray, lead: np.timedelta64) -> np.ndarray:
        """[half-life, sample, run]: zero unless verified by now; larger if recent and at the same hour."""
        before = now[:, None] - runs
        waited = before - lead - span(self.basis.settings.delay)
        known = (
            (waited >= np.timedelta64(0)) & (before > np.timedelta64(0)) & (before <= self.memory(self.basis))
        )
        halvings = (waited / self.basis.cycle).clip(0) / HALF_LIVES[:, None, None]
        halvings += 3 * (1 - np.cos(2 * np.pi * (before / DAY)))
        return np.exp2(-halvings.clip(max=40)).astype(np.float32) * known

    def _sizes(self, past: _Past) -> np.ndarray:
        """Logarithms of the mean absolute error, of the station, its neighbours and the network."""
        floor = self.scale.grain
        lasting = np.where(past.weight[-1] > 0, ratio(past.size[-1], past.weight[-1]), np.nan)
        lasting = first_known(
            lasting, self.neighbours.wide(lasting), self.neighbours.whole(lasting), 6 * floor
        )
        own = (past.size[[0, GUESS, -1]] + lasting) / (past.weight[[0, GUESS, -1]] + 1)
        return np.log(np.concatenate([own, first_known(self.neighbours.wide(own[:2]), own[:2])]) + floor)

    def _recent(self, samples: Samples, guess: np.ndarray, bias: np.ndarray) -> dict[str, np.ndarray]:
        """Features from the latest observations, and `reported`: whether the window holds any."""
        basis, scale, near = self.basis, self.scale, self.neighbours
        valid = samples.time[:, 0]
        latest = basis.index(samples.issue_time - span(basis.settings.delay))
        latest -= basis.time(latest) == valid
        times = basis.time(latest - self.lags()[:, None])
        seen = scale.forward(self.observed(self.target, times))
        errors = scale.wrap(seen - self._freshest(times) - bias)
        last = np.stack([errors[-1], scale.wrap(seen[-1] - guess)])
        last = np.concatenate([last, near.close(last), near.wide(last)])
        fading = np.exp2(-((valid - times[-1]) / basis.cycle))[:, None].astype(np.float32)
        features = {
            "recent errors": errors,
            "latest observation": np.concatenate([last[1:], last * fading]),
            "reported": np.isfinite(seen).any(axis=0),
        }
        for name, other in basis.observed_scales.items():
            if name != self.target:
                values = other.lift(other.forward(self.observed(name, times)))
                usual = ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))
                features[f"observed {name}"] = values[-1] - usual
        return features

    def _freshest(self, times: np.ndarray) -> np.ndarray:
        """[*times, station]: the forecast with the shortest lead for each time."""
        distinct, back = np.unique(times, return_inverse=True)
        result = np.full((len(distinct), self.data.sizes["station"]), np.nan, np.float32)
        for index, lead in enumerate(self.leads):
            result = first_known(
                result,
                rows_at(self.forecast[self.target][:, index], position_in(self.issues, distinct - lead)),
            )
        return self.scale.forward(result)[back]

    def _other_forecasts(self, samples: Samples, issue: np.ndarray) -> np.ndarray:
        """[4, sample, station]: the two runs before for the same time, and this run's adjacent leads."""
        valid = samples.time[:, 0]
        apart = span(min(np.diff(self.basis.leads), default=self.basis.layout.step))
        runs = issue - np.array([1, 2, 0, 0])[:, None]
        times = np.stack([valid, valid, valid - apart, valid + apart])
        lead = position_in(self.leads, times - self.issues[runs.clip(0)])
        flat = self.forecast[self.target].reshape(-1, self.data.sizes["station"])
        return self.scale.forward(rows_at(flat, np.where(lead < 0, -1, runs * len(self.leads) + lead)))


def _weigh(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (weights.reshape(-1, weights.shape[-1]) @ values).reshape(*weights.shape[:2], -1)
