"""A simulated station network, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stationgcn.read.tables import Tables

KM_PER_DEGREE = 111.2


@dataclass(frozen=True)
class _Sky:
    """Smooth random fields that drift east."""

    east_km: np.ndarray
    north_km: np.ndarray
    steps: np.ndarray
    rng: np.random.Generator

    def field(self, *, size_km: float = 150, speed_km: float = 30) -> np.ndarray:
        """[time, station] of unit variance, moving `speed_km` a step."""
        position = self.east_km - speed_km * self.steps[:, None]
        knots = np.arange(position.min() - size_km, position.max() + size_km, size_km / 8)
        kernel = np.hanning(17) / np.linalg.norm(np.hanning(17))
        total = np.zeros(position.shape, np.float32)
        for across in (np.cos, np.sin):
            band = np.convolve(self.rng.normal(size=len(knots)), kernel, "same")
            total += np.interp(position, knots, band) * across(self.north_km / (1.5 * size_km))
        return total

    def noise(self, size: float) -> np.ndarray:
        return size * self.rng.standard_normal((len(self.steps), len(self.east_km)), np.float32)


def simulate(
    stations: int | pd.DataFrame = 30,
    steps: int = 365,
    *,
    step: str = "1D",
    leads: int = 2,
    issue_every: int = 1,
    members: int = 1,
    outages: float = 0.05,
    start: str = "2024-01-01",
    seed: int = 0,
) -> Tables:
    """Weather that travels east, a forecast of it with errors by site and situation, and outages.

    Observed are `temperature`, `humidity`, `wind_speed`, `wind_direction` and `rain`. Forecasts, issued
    every `issue_every` steps for 1 to `leads` steps ahead, hold those but humidity, and `cloud`.
    `leads=0` gives none. `stations` is a count or a stations table; `outages` is the share of rows lost.
    """
    rng = np.random.default_rng(seed)
    sites = _sites(stations, rng) if isinstance(stations, int) else stations
    time = pd.date_range(start, periods=steps + leads, freq=step)
    east_km = (sites["longitude"] * np.cos(np.radians(sites["latitude"].mean()))).to_numpy() * KM_PER_DEGREE
    sky = _Sky(east_km, sites["latitude"].to_numpy() * KM_PER_DEGREE, np.arange(len(time)), rng)
    cloud, wet, wind = 1 / (1 + np.exp(-2 * sky.field())), sky.field(), np.abs(5 + 2.5 * sky.field())
    season = -8 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365)[:, None]
    day = -3 * np.cos(2 * np.pi * (time.hour.to_numpy() - 3) / 24)[:, None]
    seen_by_model = {
        "temperature": 12 + season + day + 3 * sky.field(),
        "wind_speed": wind,
        "wind_direction": 290 + 50 * sky.field(),
        "rain": 3 * (wet - 0.4),
        "cloud": cloud,
    }
    height_km = sites.get("elevation", pd.Series(0.0, sites.index)).fillna(0).to_numpy() / 1000
    site_bias = rng.normal(0, 0.7, len(sites)) - 3 * height_km
    calm_and_clear = 1 / (1 + np.exp(wind - 5)) * (1 - cloud)
    unresolved = site_bias - 5 * calm_and_clear + 4 * np.abs(cloud - 0.5) + 0.4 * sky.field(speed_km=10)
    observed = {
        "temperature": seen_by_model["temperature"] + unresolved + sky.noise(0.3),
        "humidity": np.clip(55 + 30 * cloud + 8 * wet + sky.noise(2), 0, 100),
        "wind_speed": np.abs(wind * rng.uniform(0.7, 1.2, len(sites)) + sky.noise(0.4)),
        "wind_direction": seen_by_model["wind_direction"] + rng.normal(15, 10, len(sites)) + sky.noise(8),
        "rain": (seen_by_model["rain"] + sky.noise(0.5)) * (1 + height_km),
    }
    ids = sites["station"].to_numpy()
    observations = _rows(ids, time[:steps], {name: values[:steps] for name, values in observed.items()})
    observations = observations[~_outages(steps, len(sites), outages, rng).ravel()]
    issues = np.arange(0, steps, issue_every)
    runs = [
        _run(ids, time, issues, lead, seen_by_model, sky).assign(
            **({"member": member} if members > 1 else {})
        )
        for lead in range(1, leads + 1)
        for member in range(members)
    ]
    return Tables(
        sites, observations.reset_index(drop=True), pd.concat(runs, ignore_index=True) if runs else None
    )


def _sites(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """About 35 km apart, closer in networks that would otherwise outgrow a continent."""
    side = min(np.sqrt(count) * 35 / KM_PER_DEGREE, 20)
    north, east = rng.uniform(-0.5, 0.5, (2, count)) * side
    hills = 200 * (1 + np.sin(3 * north) * np.cos(2 * east)) + rng.exponential(60, count)
    return pd.DataFrame(
        {
            "station": [f"S{number:0{len(str(count))}d}" for number in range(1, count + 1)],
            "latitude": (48 + north).round(4),
            "longitude": (10 + 1.5 * east).round(4),
            "elevation": hills.round(),
        }
    )


def _outages(steps: int, stations: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """[time, station], true in spells of five steps on average."""
    lost = np.zeros((steps, stations), bool)
    for _ in range(round(share * steps * stations / 5)):
        first = rng.integers(steps)
        lost[first : first + rng.geometric(0.2), rng.integers(stations)] = True
    return lost


def _run(
    ids: np.ndarray,
    time: pd.DatetimeIndex,
    issues: np.ndarray,
    lead: int,
    sure: dict[str, np.ndarray],
    sky: _Sky,
) -> pd.DataFrame:
    """One member's forecasts at one lead, with an error that grows with the lead."""
    error = lead**0.5 * (0.8 * sky.field() + sky.noise(0.6))
    sizes = {"temperature": 0.35, "wind_speed": 0.3, "wind_direction": 6, "rain": 0.6, "cloud": 0}
    values = {name: (sure[name] + size * error)[issues + lead] for name, size in sizes.items()}
    rows = _rows(ids, time[issues + lead], values)
    rows.insert(1, "issue_time", time[issues].repeat(len(ids)))
    return rows


def _rows(ids: np.ndarray, time: pd.DatetimeIndex, fields: dict[str, np.ndarray]) -> pd.DataFrame:
    """A long table of [time, station] fields, each within its physical bounds."""
    station = pd.array(ids, dtype="str").take(np.tile(np.arange(len(ids)), len(time)))
    columns = {name: values.astype(float).ravel().round(2) for name, values in fields.items()}
    columns["wind_direction"] = columns["wind_direction"].round() % 360
    columns |= {name: columns[name].clip(0) for name in ("rain", "wind_speed")}
    return pd.DataFrame({"station": station, "time": time.repeat(len(ids)), **columns})
