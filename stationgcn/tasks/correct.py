"""`task: correct`. A sample is one lead of one run; the first guess adds the station's running bias."""

import numpy as np

from stationgcn.data.series import position_in, rows_at
from stationgcn.features import running
from stationgcn.features.neighbours import first_known, known_mean, ratio
from stationgcn.features.running import CLIMATE, HALF_LIVES, LASTING, QUICK, USUAL, ErrorSums
from stationgcn.tasks.basis import Basis, span
from stationgcn.tasks.task import Task, between, standing_of
from stationgcn.tasks.windows import Samples, Windows


class Correct(Task):
    baselines = ("raw", "running_bias")

    @staticmethod
    def lookback(basis: Basis) -> np.timedelta64:
        settings = basis.settings
        return max(running.memory(basis), span(settings.window) + span(settings.delay) + 2 * basis.step)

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
        valid, at = samples.time[:, 0], self._locate(samples)
        cycles = ((valid - samples.issue_time) / self.basis.cycle)[:, None].astype(np.float32)
        given = self.forecast[self.target][at]
        raw = scale.forward(given)
        past, anomalies = self._past(*at)
        around = past.around(near)
        biases, robust = past.biases(around[0, LASTING]), past.robust_biases()
        bias = biases[USUAL]
        guess = raw + bias

        recent, window = self._recent(samples, guess, bias)
        reported = np.isfinite(window).any(axis=0)
        standing, alone = (
            standing_of(reported, past.seen),
            ~reported & ~reported[:, near.graph.nearest].any(axis=-1),
        )
        anomaly = anomalies.pop(self.target)
        smoothed = np.stack([mean(scale.lift(guess)) for mean in (near.close, near.wide)])
        smoothed = scale.wrap(scale.lower(smoothed) - guess)
        features = recent | {
            "running bias": np.concatenate([biases[:USUAL] - bias, robust[:2] - bias, [bias]]),
            "neighbours' bias": np.concatenate([*around[:, : USUAL + 1], near.close(robust[:1])]) - bias,
            "lasting bias": near.apart(
                np.concatenate(
                    [
                        *(part[USUAL + 1 :] for part in (biases, *around[:2])),
                        robust[2:],
                        near.close(robust[2:3]),
                    ]
                )
            ),
            "length of record": np.stack(
                [past.trust[QUICK], near.apart(past.trust[USUAL]), np.isfinite(raw)]
            ),
            "size of recent errors": past.log_sizes(near, scale.grain),
            "raw forecast": scale.lift(raw),
            "raw forecast's anomaly": np.concatenate([anomaly, anomaly * 0.7**cycles]),
            "neighbours' anomaly": np.concatenate(
                [near.wide(anomaly), near.sectors(anomaly[0]) - anomaly[0]]
            ),
            "neighbours' forecasts": np.concatenate([smoothed, smoothed * 0.7**cycles]),
            "lead": np.sqrt(cycles),
            **{
                f"forecast {name}": np.concatenate(
                    [anomalies[name], [its.lift(its.forward(self.forecast[name][at]))]]
                )
                for name, its in self.basis.forecast_scales.items()
                if name != self.target
            },
            **self.setting(valid, standing),
        }
        if len(self.basis.leads) > 1:
            others = scale.wrap(self._other_forecasts(samples, at[0]) - raw)
            features["other runs and leads"] = np.concatenate(
                [
                    others,
                    others * 0.7**cycles,
                    near.close(others),
                    near.wide(others),
                    *near.sectors(others[::2]),
                ]
            )
            features["bias by lead"] = np.stack([bias, biases[QUICK] - bias]) * 0.7**cycles
        features["ensemble spread"] = np.sqrt(self.data.variables["spread"].values[at])
        unfamiliar = [s.unfamiliar(self.forecast[name][at]) for name, s in self.basis.forecast_scales.items()]
        untrained = ~np.isin(valid - samples.issue_time, np.array(self.basis.leads, "timedelta64[s]"))
        unfamiliar.append(scale.unfamiliar(scale.unbounded(window[-1])) | untrained[:, None])
        return Windows(
            samples,
            features=features,
            guess=first_known(guess, scale.centre)[..., None],
            wanted=np.isfinite(raw),
            standing=standing,
            unfamiliar=np.any(unfamiliar, axis=0),
            unrest=self.unrest(np.log(known_mean(np.abs(recent["recent errors"])) + scale.grain)),
            least_error=(alone * first_known(ratio(past.size[LASTING], past.weight[LASTING]), 0))[..., None],
            baselines={"raw": given[..., None], "running_bias": scale.inverse(guess)[..., None]},
        )

    def _past(self, issue: np.ndarray, lead: np.ndarray) -> tuple[ErrorSums, dict[str, np.ndarray]]:
        """From earlier runs at each sample's lead: sums of errors, and each predictor's anomalies."""
        shape, scales = (len(issue), self.data.sizes["station"]), self.basis.forecast_scales
        sums = np.zeros((4, len(HALF_LIVES), *shape), np.float32)
        anomalies = {
            name: np.zeros((len(CLIMATE), *shape), np.complex64 if scale.shape == "circular" else np.float32)
            for name, scale in scales.items()
        }
        for one in np.unique(lead):
            rows = np.flatnonzero(lead == one)
            now = self.issues[issue[rows]]
            first = np.searchsorted(self.issues, now.min() - running.memory(self.basis))
            runs = slice(first, issue[rows].max() + 1)
            weights = running.run_weights(now, self.issues[runs], self.leads[one], self.basis)
            seen = self.scale.forward(self.observed(self.target, self.issues[runs] + self.leads[one]))
            errors = self.scale.wrap(seen - self.scale.forward(self.forecast[self.target][runs, one]))
            sums[:, :, rows] = running.error_sums(weights, errors)
            for name, scale in scales.items():
                values = scale.lift(scale.forward(self.forecast[name][runs, one]))
                anomalies[name][:, rows] = running.anomalies(weights, values, values[issue[rows] - first])
        return ErrorSums(*sums), anomalies

    def _recent(
        self, samples: Samples, guess: np.ndarray, bias: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Features from the latest observations, and the target's window of them."""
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
            "neighbours' latest errors": np.concatenate(near.sectors(last[:2])),
        }
        for name, other in basis.observed_scales.items():
            if name != self.target:
                values = other.lift(other.forward(self.observed(name, times)))
                features[f"observed {name}"] = values[-1] - known_mean(values)
        return features, seen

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
        apart = np.diff(np.array(self.basis.leads, "timedelta64[s]")).min()
        runs = issue - np.array([1, 2, 0, 0])[:, None]
        times = np.stack([valid, valid, valid - apart, valid + apart])
        lead = position_in(self.leads, times - self.issues[runs.clip(0)])
        flat = self.forecast[self.target].reshape(-1, self.data.sizes["station"])
        return self.scale.forward(rows_at(flat, np.where(lead < 0, -1, runs * len(self.leads) + lead)))
