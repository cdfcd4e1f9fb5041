"""The published five-station corrector beside stationgcn's GCN, on the same simulated series.

python examples/five_stations.py FOLDER
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from geopy.distance import geodesic
from matplotlib.figure import Figure
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

import stationgcn
from stationgcn.config.project import load_project
from stationgcn.graph.adjacency import normalise
from stationgcn.network.layers import Adjacency, Dense

PROJECT = load_project(Path(__file__).parents[1] / "data" / "five-stations" / "stationgcn.yml")
STATION = "1"  # the corrector serves one station
TEST_FROM = pd.Timestamp("2025-07-01")  # 18 months to learn from, and 6 to score
LATEST_ERROR_DAYS = 2  # before the valid day: the forecast is issued a day ahead, knowing yesterday's error

# As published.
STATIONS = 5
LINK_KM = 15
EPOCHS = 100
BATCH_DAYS = 64
LEARNING_RATE = 0.005

TRAINING_SHARE = 0.8  # of the days before `TEST_FROM`; the rest give the validation loss


class Corrector(nn.Module):
    """`Â x` → dense 5→5 → tanh → `Â ·` → dense 5→1. The dense layers mix stations, not features."""

    def __init__(self, links: np.ndarray):
        super().__init__()
        self.adjacency = Adjacency(normalise(sparse.csr_array(links)))
        self.first = Dense(STATIONS, STATIONS)
        self.second = Dense(STATIONS, 1)

    def forward(self, values: Tensor) -> Tensor:
        """[time, station] → [time]."""
        hidden = self.first(self.propagate(values[None])).tanh()
        return self.second(self.propagate(hidden)).flatten()

    def propagate(self, values: Tensor) -> Tensor:
        """`Â x` at each time of [1, time, station]. `Adjacency` wants the stations first."""
        return self.adjacency(values.mT).mT


def read() -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The project's stations, observations and forecasts."""
    times = {
        "stations": [],
        "simulated_observations": ["time"],
        "simulated_forecasts": ["issue_time", "time"],
    }
    stations, observations, forecasts = (
        pd.read_csv(PROJECT.folder / f"{name}.csv", dtype={"station": str}, parse_dates=columns)
        for name, columns in times.items()
    )
    return stations, observations, forecasts


def link(stations: pd.DataFrame) -> np.ndarray:
    """`A` as [station, station]: 1 where two stations lie within `LINK_KM` along the geodesic."""
    positions = stations[["latitude", "longitude"]].to_numpy()
    links = np.zeros((len(positions), len(positions)), np.float32)
    for one, other in permutations(range(len(positions)), 2):
        links[one, other] = geodesic(positions[one], positions[other]).km <= LINK_KM
    return links


def published_corrector(
    links: np.ndarray, raw: pd.DataFrame, observed: pd.Series, *, seed: int = 0
) -> tuple[pd.Series, pd.DataFrame]:
    """Correct [time, station] forecasts, learning from `observed`. Also gives each epoch's losses."""
    torch.manual_seed(seed)
    split = int(TRAINING_SHARE * len(observed))
    mean, scale = observed.iloc[:split].mean(), observed.iloc[:split].std()  # tanh saturates on degrees

    def standard(values: pd.DataFrame | pd.Series) -> Tensor:
        return torch.tensor((values.to_numpy() - mean) / scale, dtype=torch.float32)

    inputs, wanted = standard(raw.loc[observed.index]), standard(observed)
    network, losses = Corrector(links), []
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    for _ in range(EPOCHS):
        for batch in torch.randperm(split).split(BATCH_DAYS):
            optimiser.zero_grad()
            functional.mse_loss(network(inputs[batch]), wanted[batch]).backward()
            optimiser.step()
        errors = (network(inputs) - wanted).detach().numpy() * scale  # in °C
        squared = errors**2
        losses.append({"training": squared[:split].mean(), "validation": squared[split:].mean()})
    corrected = network(standard(raw)).detach().numpy() * scale + mean
    return pd.Series(corrected, raw.index), pd.DataFrame(losses, index=range(1, EPOCHS + 1))


def our_gcn(stations: pd.DataFrame, observations: pd.DataFrame, forecasts: pd.DataFrame) -> pd.Series:
    """Fit before `TEST_FROM` with the project's settings, then correct each day from what was known."""
    model = stationgcn.fit(
        observations=observations[observations["time"] < TEST_FROM],
        forecasts=forecasts[forecasts["time"] < TEST_FROM],
        stations=stations,
        **PROJECT.model_dump(include={"task", "target", "graph", "model", "training"}),
    )
    return at_station(model.predict(pd.concat([observations, forecasts])), "value")


def at_station(rows: pd.DataFrame, column: str) -> pd.Series:
    return rows[rows["station"] == STATION].set_index("time")[column]


def compare() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each method's errors at `STATION` from `TEST_FROM` on, and the published corrector's losses."""
    stations, observations, forecasts = read()
    raw = forecasts.pivot(index="time", columns="station", values="temperature")[stations["station"]]
    observed = at_station(observations, "temperature").loc[raw.index[0] :]
    past, future = observed[observed.index < TEST_FROM], observed[observed.index >= TEST_FROM]
    corrected, losses = published_corrector(link(stations), raw, past)
    temperature_only = forecasts.drop(columns=["wind_speed", "cloud"])
    latest_error = (raw[STATION] - observed).ffill().shift(LATEST_ERROR_DAYS)
    estimates = {
        "raw forecast": raw[STATION],
        "published corrector": corrected,
        "raw less its latest known error": raw[STATION] - latest_error,
        "stationgcn, temperature only": our_gcn(stations, observations, temperature_only),
        "stationgcn, with wind and cloud": our_gcn(stations, observations, forecasts),
    }
    return pd.DataFrame(estimates).loc[future.index].sub(future, axis=0), losses


def plot(rmse: pd.Series, losses: pd.DataFrame, file: Path) -> None:
    figure = Figure(figsize=(14, 4), layout="constrained")
    figure.suptitle("Five stations, simulated series")
    network, loss, score = figure.subplots(1, 3)
    stations = read()[0]
    places = stations[["longitude", "latitude"]].to_numpy()
    for pair in np.transpose(link(stations).nonzero()):
        network.plot(*places[pair].T, color="0.6", zorder=0)
    network.scatter(*places.T, s=130, color="skyblue")
    for name, place in zip(stations["station"], places, strict=True):
        network.annotate(name, place, ha="center", va="center")
    network.set(title=f"Links within {LINK_KM} km", xlabel="longitude", ylabel="latitude")
    network.locator_params(nbins=5)
    mean_latitude = np.radians(stations["latitude"].mean())
    network.set_aspect(1 / np.cos(mean_latitude), adjustable="datalim")  # a km is as long either way
    losses.plot(
        ax=loss, ylim=(0, None), title="The published corrector's loss", xlabel="epoch", ylabel="MSE (°C²)"
    )
    bars = score.barh(rmse.index[::-1], rmse.iloc[::-1])
    score.bar_label(bars, fmt="%.2f", padding=-28, color="white")
    score.set(title=f"Station {STATION}, days not trained on", xlabel="RMSE (°C)")
    figure.savefig(file)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the plot goes")
    folder = parser.parse_args(argv).folder
    errors, losses = compare()
    rmse = (errors**2).mean(skipna=False) ** 0.5
    print(f"RMSE in °C at station {STATION}, over {len(errors)} simulated days from {TEST_FROM:%Y-%m-%d}:")
    print(rmse.to_string(float_format="{:.2f}".format))
    folder.mkdir(parents=True, exist_ok=True)
    plot(rmse, losses, folder / "five_stations.png")


if __name__ == "__main__":
    main()
