"""Write this project's simulated series again: python data/five-stations/simulate.py"""

from pathlib import Path

import pandas as pd

from stationgcn.data.simulation import simulate

FOLDER = Path(__file__).parent
COLUMNS = {
    "observations": ["station", "time", "temperature"],
    "forecasts": ["station", "issue_time", "time", "temperature", "wind_speed", "cloud"],
}


def main() -> None:
    stations = pd.read_csv(FOLDER / "stations.csv", dtype={"station": str})
    tables = simulate(stations=stations, steps=731, leads=1)
    for name, columns in COLUMNS.items():
        getattr(tables, name)[columns].to_csv(FOLDER / f"simulated_{name}.csv", index=False)


if __name__ == "__main__":
    main()
