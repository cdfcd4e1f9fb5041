"""`task: forecast`. A sample is every step to the horizon; the first guess is persistence."""

import numpy as np

from stationgcn.data.series import carry_forward, moving_mean, position_in, rows_at, steps_since
from stationgcn.features.neighbours import COMPASS, first_known
from stationgcn.tasks.basis import DAY, Basis, span
from stationgcn.tasks.task import Task, standing_of
from stationgcn.tasks.windows import Samples, Windows

MEMORY = 21  # cycles for which a silent station's offset from its neighbours is kept
USUAL = 7  # cycles that make the usual daily course and the usual offset
TRENDS = np.array([1, 3, 6, 12])  # steps


class Forecast(Task):
    baselines = ("persistence", "yesterday")

    @staticmethod
    def lookback(basis: Basis) -> np.timedelta64:
        read = max(span(basis.settings.window), (USUAL + 1) * basis.cycle, 18 * basis.step)
        return read + (MEMORY + USUAL + 1) * basis.cycle + span(basis.settings.delay) + 2 * basis.step

    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        """Issues run until the last observation is known; on request, for a window longer."""
        basis = self.basis
        first, last = basis.index(self.times[[0, -1]]) + basis.steps(basis.settings.delay)
        if start is not None:
            first = max(first, basis.index(start - np.timedelta64(1, "s")) + 1)
        if end is not None:
            patience = max(
                last + basis.steps(basis.settings.window),
                min(first, last + basis.steps(MEMORY * basis.cycle)),
            )
            last = min(basis.index(end), patience)
        issues = np.arange(first, last + 1)
        return Samples(
            basis.time(issues),
            basis.time(issues[:, None] + np.arange(1, span(basis.settings.horizon) // basis.step + 1)),
        )

    def cut(self, samples: Samples) -> Windows:
        basis, scale = self.basis, self.scale
        latest = basis.index(samples.issue_time - span(basis.settings.delay))
        first = basis.index(samples.issue_time.min() - self.lookback(basis))
        times, now = basis.time(np.arange(first, latest.max() + 1)), latest - first
        ahead = (basis.index(samples.time) - first).T

        series, unfamiliar = {}, []
        for name, its_scale in basis.observed_scales.items():
            values = self.observed(name, times)
            unfamiliar.append(its_scale.unfamiliar(values[now]))
            series[name] = self._complete(its_scale.lift(its_scale.forward(values)))
            if name == self.target:
                age = steps_since(np.isfinite(values))[now].clip(max=basis.steps(MEMORY * basis.cycle) + 1)
        standing = standing_of(
            age < basis.steps(basis.settings.window), age <= basis.steps(MEMORY * basis.cycle)
        )

        own = scale.lower(series[self.target])
        guess = own[now]
        period = round(basis.cycle / basis.step)
        run, lost, wild = self._model_run(samples, times[now], guess)
        yesterday = ahead - period * -(-(ahead - now) // period)
        features = {
            "own window": scale.wrap(own[now - self.lags()[:, None] - 1] - guess),
            "age of the latest value": np.log1p(age),
            **self._daily_course(own, now, yesterday[: min(len(ahead), period)], period),
            **self._weather(series, now, period),
            **run,
            **self.setting(samples.issue_time, standing),
        }
        if basis.step < DAY:
            features["sun"] = self._sun(np.vstack([times[now], _thin(samples.time.T, 6)]))
        guess = np.broadcast_to(guess[..., None], (*guess.shape, len(ahead)))
        return Windows(
            samples,
            features=features,
            guess=guess,
            wanted=np.ones(age.shape, bool),
            standing=standing,
            unfamiliar=np.any([*unfamiliar, *wild], axis=0),
            unrest=self.unrest(features["size of recent changes"][-1]),
            least_error=self.least_error(np.maximum(age, lost[:, None]), np.arange(1, len(ahead) + 1)),
            baselines={
                "persistence": scale.inverse(guess),
                "yesterday": scale.inverse(np.moveaxis(own[yesterday], 0, -1)),
            },
        )

    def _complete(self, values: np.ndarray) -> np.ndarray:
        """Fill gaps from the past alone: the neighbours' mean, plus the station's offset from it."""
        known = np.isfinite(values)
        cycle = self.basis.steps(self.basis.cycle)
        gappy = ~known.all(axis=0)
        around = first_known(self.neighbours.close(values), self.neighbours.whole(values))[:, gappy]
        around = first_known(carry_forward(around, cycle), 0)
        offset = values[:, gappy] - around
        usual = np.where(known[:, gappy], moving_mean(offset, USUAL * cycle), np.nan)
        fresh = np.exp2(-steps_since(known[:, gappy]).clip(max=400) / np.float32(max(cycle / 4, 1)))
        offset, usual = (first_known(carry_forward(part, MEMORY * cycle), 0) for part in (offset, usual))
        complete = values.copy()
        complete[:, gappy] = around + usual + fresh * (offset - usual)
        return complete

    def _daily_course(
        self, own: np.ndarray, now: np.ndarray, yesterday: np.ndarray, period: int
    ) -> dict[str, np.ndarray]:
        """What the coming hours brought on the days before, and how lively the series has been."""
        wrap, hours = self.scale.wrap, _thin(yesterday, 12)
        course = [wrap(own[hours - day * period] - own[now - (day + 1) * period]) for day in range(USUAL)]
        level = sum(wrap(own[now - day * period] - own[now]) for day in range(1, USUAL + 1)) / USUAL
        moves = np.abs(wrap(np.diff(own, axis=0, prepend=own[:1])))
        liveliness = np.stack(
            [moving_mean(moves, steps)[now] for steps in (5, max(period, 6), USUAL * period)]
        )
        return {
            "daily course": np.concatenate([course[0], sum(course) / USUAL, [level]]),
            "size of recent changes": np.log(liveliness + self.scale.grain),
        }

    def _weather(self, series: dict[str, np.ndarray], now: np.ndarray, period: int) -> dict[str, np.ndarray]:
        """Each variable's level and trends: at the station, by direction from it, and upwind."""
        near, features = self.neighbours, {}
        winds = [values[now] for values in series.values() if np.iscomplexobj(values)]
        upwind = np.cos(np.angle(winds[0]) - COMPASS[:, None, None]).astype(np.float32) if winds else None
        for name, values in series.items():
            trends = values[now] - values[now - np.append(TRENDS, period)[:, None]]
            state = np.stack([values[now], trends[1], trends[-1]])
            sectors = first_known(near.sectors(state[:2]) - state[:2], 0)
            around = [sectors.reshape(-1, *state.shape[1:]), near.wide(state) - state, near.close(trends[:1])]
            if upwind is not None:
                around.append((upwind[:, None] * sectors).sum(axis=0))
            if name == self.target:
                far = first_known(near.sectors(state[:2], far=True) - state[:2], 0)
                longer = values[now] - values[now - np.array([2, 4, 9, 18, 2 * period])[:, None]]
                around += [*far, *near.sectors(trends[[0, 2]]), near.wide(np.concatenate([trends, longer]))]
                unrest = near.wide(np.abs(state[:2] - first_known(near.wide(state[:2]), 0)))
                features["unrest among neighbours"] = np.log(unrest + self.scale.grain)
            features[f"observed {name}"] = np.concatenate([state[:1], trends])
            features[f"neighbours' {name}"] = np.concatenate(around)
        return features

    def _model_run(
        self, samples: Samples, latest: np.ndarray, guess: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray, list[np.ndarray]]:
        """The newest available run, interpolated to the latest observation and to the times ahead.

        Also whether the run is lost, [sample], and whether each value is unfamiliar, [sample, station].
        """
        if not self.forecast:
            return {}, np.zeros(len(samples), bool), []
        basis, issues = self.basis, self.data["issue_time"].values
        leads = np.array(basis.leads, "timedelta64[s]")
        run = np.searchsorted(issues, samples.issue_time - span(basis.settings.forecast_delay), "right") - 1
        times = np.vstack([latest, samples.time.T])
        lead = times - np.append(issues, np.datetime64(0, "s"))[run]
        usable = (run >= 0) & (lead <= leads[-1])
        place = np.interp(lead.astype(float), leads.astype(float), np.arange(len(leads)))
        share = (place % 1).astype(np.float32)[..., None]
        stored = position_in(self.data["lead"].values, leads)
        features = {}
        wild: list[np.ndarray] = []
        for name, scale in basis.forecast_scales.items():
            chosen = slice(None) if name == self.target else np.append(0, _thin(np.arange(1, len(times)), 4))
            flat = self.forecast[name].reshape(-1, guess.shape[-1])
            below, above = (
                scale.lift(
                    scale.forward(
                        rows_at(
                            flat,
                            np.where(usable & (index >= 0), run * self.data.sizes["lead"] + index, -1)[
                                chosen
                            ],
                        )
                    )
                )
                for index in (stored[np.floor(place).astype(int)], stored[np.ceil(place).astype(int)])
            )
            values = below + share[chosen] * (above - below)
            wild.extend(scale.unfamiliar(scale.unbounded(scale.lower(values))))
            if name == self.target:
                values = np.concatenate(
                    [scale.wrap(scale.lower(values) - guess), np.isfinite(values[[1, -1]])]
                )
            features[f"forecast {name}"] = values
        return features, ~usable[1], wild

    def _sun(self, times: np.ndarray) -> np.ndarray:
        """[time, sample, station]: the sine of the sun's height; zero at night."""
        latitude, longitude = np.radians(self.data["site"].values[:, :2].T).astype(np.float32)
        days = ((times - np.datetime64(0, "s")) / DAY)[..., None]
        declination = (-0.409 * np.cos(2 * np.pi * (days + 10) / 365.2422)).astype(np.float32)
        hour_angle = (2 * np.pi * (days % 1 - 0.5)).astype(np.float32) + longitude
        height = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(
            hour_angle
        )
        return height.clip(0)


def _thin(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` entries, evenly spaced, ending with the last."""
    return values[::-1][:: -(-len(values) // count)][::-1]
