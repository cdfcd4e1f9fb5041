"""A simulated station network, for the demo, the tests and the benchmarks.

Smooth random fields drift east over the stations. They make the weather as a weather model resolves it.
Observations are that weather plus local effects and noise; forecasts are that weather plus an error that
grows with lead time. The numbers are made up to look like central Europe, and fitted to nothing.

All randomness comes from one generator, so the order of the draws decides what a seed gives.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stationgcn.read.tables import Tables

KM_PER_DEGREE = 111.2  # of latitude

# The network
CENTRE_LATITUDE, CENTRE_LONGITUDE = 48, 10
LONGITUDE_PER_LATITUDE = 1.5  # degrees east that are as long as one degree north, at the centre
STATION_SPACING_KM = 35
WIDEST_NETWORK_DEGREES = 20  # of latitude: larger networks grow denser, lest they outgrow a continent
HILL_AMPLITUDE_M = 200  # the terrain runs from sea level to twice this
HILL_WAVENUMBER_NORTH, HILL_WAVENUMBER_EAST = 3, 2  # radians per 111 km
MEAN_HEIGHT_ABOVE_TERRAIN_M = 60
MEAN_OUTAGE_STEPS = 5

# Weather systems
SYSTEM_SIZE_KM = 150  # from west to east
SYSTEM_ELONGATION = 1.5  # north to south, the pattern turns by a radian in this many times that size
SYSTEM_SPEED_KM_PER_STEP = 30
KNOTS_PER_SYSTEM = 8  # random numbers along one system's size

# The weather that the model resolves. SD is a standard deviation.
MEAN_TEMPERATURE_C = 12
ANNUAL_AMPLITUDE_C = 8  # coldest at New Year
DIURNAL_AMPLITUDE_C = 3
COLDEST_HOUR = 3
TEMPERATURE_SD_C = 3
MEAN_WIND_M_S, WIND_SD_M_S = 5, 2.5
PREVAILING_DIRECTION_DEG, DIRECTION_SD_DEG = 290, 50
CLOUD_CONTRAST = 2  # the slope of the logistic curve from a field to cloud cover; more gives fewer half skies
RAIN_THRESHOLD = 0.4  # in SDs of moisture: it rains a third of the time
RAIN_MM_PER_MOISTURE = 3  # for each SD of moisture above that

# Local effects, which the model misses and a correction can learn
SITE_BIAS_SD_C = 0.7
COOLING_C_PER_KM = 3  # of elevation
CALM_CLEAR_COOLING_C = 5  # with no wind and no cloud
CALM_BELOW_M_S = 5  # at this wind, half of that cooling is left
CLOUD_BIAS_C = 4  # times the distance of the cloud cover from one half: a bias that is not linear
LOCAL_ANOMALY_SD_C = 0.4
LOCAL_ANOMALY_SPEED_KM_PER_STEP = 10  # slower than the weather, so recent errors tell of the next
WIND_EXPOSURE_RANGE = (0.7, 1.2)  # a station's wind over the model's
MEAN_VEER_DEG, VEER_SD_DEG = 15, 10  # a station's direction less the model's
CLEAR_SKY_HUMIDITY_PERCENT = 55
HUMIDITY_PERCENT_PER_CLOUD = 30  # added under a full cover
HUMIDITY_PERCENT_PER_MOISTURE = 8  # added for each SD of moisture

# The SD of each instrument's noise, in the variable's units
NOISE_SD = {"temperature": 0.3, "humidity": 2, "wind_speed": 0.4, "wind_direction": 8, "rain": 0.5}

# The SD of each forecast's error one step ahead, in the variable's units
FORECAST_ERROR_SD = {"temperature": 0.35, "wind_speed": 0.3, "wind_direction": 6, "rain": 0.6, "cloud": 0}
SMOOTH_ERROR_WEIGHT, NOISY_ERROR_WEIGHT = 0.8, 0.6  # their squares sum to one

VALUE_DECIMALS = 2
COORDINATE_DECIMALS = 4

Fields = dict[str, np.ndarray]  # [time, station] for each variable


@dataclass(frozen=True)
class _RandomFields:
    """Draws random values for all times and stations."""

    east_km: np.ndarray  # [station]
    north_km: np.ndarray  # [station]
    steps: int
    rng: np.random.Generator

    def drifting(self, *, speed_km_per_step: float = SYSTEM_SPEED_KM_PER_STEP) -> np.ndarray:
        """A smooth field of unit variance that moves east. [time, station]"""
        travelled_km = speed_km_per_step * np.arange(self.steps)[:, None]
        origin_km = self.east_km - travelled_km  # where the air over each station was at the start
        knots_km = np.arange(
            origin_km.min() - SYSTEM_SIZE_KM,
            origin_km.max() + SYSTEM_SIZE_KM,
            SYSTEM_SIZE_KM / KNOTS_PER_SYSTEM,
        )
        window = np.hanning(2 * KNOTS_PER_SYSTEM + 1)
        smoother = window / np.linalg.norm(window)  # leaves the variance at one

        # Two west-east profiles, blended by latitude. As cos² + sin² = 1, the variance stays one.
        phase = self.north_km / (SYSTEM_ELONGATION * SYSTEM_SIZE_KM)
        field = np.zeros(origin_km.shape, np.float32)
        for weight in (np.cos(phase), np.sin(phase)):
            profile = np.convolve(self.rng.normal(size=len(knots_km)), smoother, "same")
            field += np.interp(origin_km, knots_km, profile) * weight
        return field

    def noise(self, sd: float) -> np.ndarray:
        """Normal noise, independent between times and stations. [time, station]"""
        return sd * self.rng.standard_normal((self.steps, len(self.east_km)), np.float32)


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
    every `issue_every` steps for 1 to `leads` steps ahead, hold those but humidity, and `cloud`, for each of
    `members` ensemble members. `leads=0` gives none. `stations` is a count or a stations table; `outages` is
    the share of rows lost.
    """
    rng = np.random.default_rng(seed)
    sites = _sites(stations, rng) if isinstance(stations, int) else stations
    ids = sites["station"].to_numpy()
    time = pd.date_range(start, periods=steps + leads, freq=step)  # to the end of the last run
    random = _RandomFields(*_east_north_km(sites), len(time), rng)

    resolved = _resolved_weather(time, random)
    observed = _observed_weather(resolved, sites, random)
    observations = _rows(ids, time[:steps], {name: field[:steps] for name, field in observed.items()})
    lost = _outages(steps, len(sites), outages, rng)
    observations = observations[~lost.ravel()].reset_index(drop=True)

    issue_steps = np.arange(0, steps, issue_every)
    forecasts = []
    for lead in range(1, leads + 1):
        for member in range(members):
            rows = _forecast_rows(ids, time, issue_steps, lead, resolved, random)
            forecasts.append(rows.assign(member=member) if members > 1 else rows)
    return Tables(sites, observations, pd.concat(forecasts, ignore_index=True) if forecasts else None)


def _sites(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """A stations table: random places in a square of rolling hills."""
    side_degrees = min(np.sqrt(count) * STATION_SPACING_KM / KM_PER_DEGREE, WIDEST_NETWORK_DEGREES)
    north, east = rng.uniform(-0.5, 0.5, (2, count)) * side_degrees  # both in degrees of latitude
    hills = np.sin(HILL_WAVENUMBER_NORTH * north) * np.cos(HILL_WAVENUMBER_EAST * east)
    elevation_m = HILL_AMPLITUDE_M * (1 + hills) + rng.exponential(MEAN_HEIGHT_ABOVE_TERRAIN_M, count)
    digits = len(str(count))
    return pd.DataFrame(
        {
            "station": [f"S{number:0{digits}d}" for number in range(1, count + 1)],
            "latitude": (CENTRE_LATITUDE + north).round(COORDINATE_DECIMALS),
            "longitude": (CENTRE_LONGITUDE + LONGITUDE_PER_LATITUDE * east).round(COORDINATE_DECIMALS),
            "elevation": elevation_m.round(),
        }
    )


def _east_north_km(sites: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The stations on a flat map that is true at their mean latitude. [station] each"""
    shortening = np.cos(np.radians(sites["latitude"].mean()))
    east_km = sites["longitude"].to_numpy() * shortening * KM_PER_DEGREE
    north_km = sites["latitude"].to_numpy() * KM_PER_DEGREE
    return east_km, north_km


def _resolved_weather(time: pd.DatetimeIndex, random: _RandomFields) -> Fields:
    """The weather on the model's scales. Rain is negative where it is dry, until `_rows` clips it."""
    cloud = 1 / (1 + np.exp(-CLOUD_CONTRAST * random.drifting()))
    moisture = random.drifting()
    wind_speed = np.abs(MEAN_WIND_M_S + WIND_SD_M_S * random.drifting())

    day_of_year, hour = time.day_of_year.to_numpy(), time.hour.to_numpy()
    annual_cycle = -ANNUAL_AMPLITUDE_C * np.cos(2 * np.pi * day_of_year / 365)
    diurnal_cycle = -DIURNAL_AMPLITUDE_C * np.cos(2 * np.pi * (hour - COLDEST_HOUR) / 24)
    normal_temperature = MEAN_TEMPERATURE_C + annual_cycle + diurnal_cycle  # [time]
    return {
        "temperature": normal_temperature[:, None] + TEMPERATURE_SD_C * random.drifting(),
        "wind_speed": wind_speed,
        "wind_direction": PREVAILING_DIRECTION_DEG + DIRECTION_SD_DEG * random.drifting(),
        "rain": RAIN_MM_PER_MOISTURE * (moisture - RAIN_THRESHOLD),
        "cloud": cloud,
        "moisture": moisture,
    }


def _observed_weather(resolved: Fields, sites: pd.DataFrame, random: _RandomFields) -> Fields:
    """What the instruments report: the resolved weather, local effects and noise."""
    elevation_m = sites.get("elevation", pd.Series(0.0, sites.index)).fillna(0)
    elevation_km = elevation_m.to_numpy() / 1000

    temperature = resolved["temperature"] + _local_temperature_effect(resolved, elevation_km, random)
    temperature = temperature + random.noise(NOISE_SD["temperature"])

    humidity = CLEAR_SKY_HUMIDITY_PERCENT + HUMIDITY_PERCENT_PER_CLOUD * resolved["cloud"]
    humidity = humidity + HUMIDITY_PERCENT_PER_MOISTURE * resolved["moisture"]
    humidity = np.clip(humidity + random.noise(NOISE_SD["humidity"]), 0, 100)

    exposure = random.rng.uniform(*WIND_EXPOSURE_RANGE, len(sites))  # [station]
    wind_speed = np.abs(resolved["wind_speed"] * exposure + random.noise(NOISE_SD["wind_speed"]))

    veer = random.rng.normal(MEAN_VEER_DEG, VEER_SD_DEG, len(sites))  # [station]
    wind_direction = resolved["wind_direction"] + veer + random.noise(NOISE_SD["wind_direction"])

    orographic_gain = 1 + elevation_km  # twice the rain at 1,000 m
    rain = (resolved["rain"] + random.noise(NOISE_SD["rain"])) * orographic_gain
    return {
        "temperature": temperature,
        "humidity": humidity,
        "wind_speed": wind_speed,
        "wind_direction": wind_direction,
        "rain": rain,
    }


def _local_temperature_effect(
    resolved: Fields, elevation_km: np.ndarray, random: _RandomFields
) -> np.ndarray:
    """How much warmer a station is than the model has it, in °C. [time, station]"""
    site_bias = random.rng.normal(0, SITE_BIAS_SD_C, len(elevation_km)) - COOLING_C_PER_KM * elevation_km
    calm = 1 / (1 + np.exp(resolved["wind_speed"] - CALM_BELOW_M_S))  # near 1 in still air, 0 in a gale
    clear = 1 - resolved["cloud"]
    radiative_cooling = CALM_CLEAR_COOLING_C * (calm * clear)
    cloud_bias = CLOUD_BIAS_C * np.abs(resolved["cloud"] - 0.5)
    anomaly = LOCAL_ANOMALY_SD_C * random.drifting(speed_km_per_step=LOCAL_ANOMALY_SPEED_KM_PER_STEP)
    return site_bias - radiative_cooling + cloud_bias + anomaly


def _outages(steps: int, stations: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Where a station is out, in spells that add up to about `share` of all rows. [time, station]"""
    lost = np.zeros((steps, stations), bool)
    spells = round(share * steps * stations / MEAN_OUTAGE_STEPS)
    for _ in range(spells):
        first = rng.integers(steps)
        length = rng.geometric(1 / MEAN_OUTAGE_STEPS)
        station = rng.integers(stations)
        lost[first : first + length, station] = True
    return lost


def _forecast_rows(
    ids: np.ndarray,
    time: pd.DatetimeIndex,
    issue_steps: np.ndarray,
    lead: int,
    resolved: Fields,
    random: _RandomFields,
) -> pd.DataFrame:
    """One ensemble member's forecasts at one lead, from all runs. All variables share one error pattern."""
    pattern = SMOOTH_ERROR_WEIGHT * random.drifting() + random.noise(NOISY_ERROR_WEIGHT)
    error = lead**0.5 * pattern  # it grows like a random walk
    valid_steps = issue_steps + lead
    forecast = {name: (resolved[name] + sd * error)[valid_steps] for name, sd in FORECAST_ERROR_SD.items()}
    rows = _rows(ids, time[valid_steps], forecast)
    rows.insert(1, "issue_time", time[issue_steps].repeat(len(ids)))
    return rows


def _rows(ids: np.ndarray, time: pd.DatetimeIndex, fields: Fields) -> pd.DataFrame:
    """A table with a row per time and station, and each variable within its physical bounds."""
    station_index = np.tile(np.arange(len(ids)), len(time))
    station = pd.array(ids, dtype="str").take(station_index)
    columns = {name: field.astype(float).ravel().round(VALUE_DECIMALS) for name, field in fields.items()}
    columns["wind_direction"] = columns["wind_direction"].round() % 360
    columns["wind_speed"] = columns["wind_speed"].clip(0)
    columns["rain"] = columns["rain"].clip(0)
    return pd.DataFrame({"station": station, "time": time.repeat(len(ids)), **columns})
