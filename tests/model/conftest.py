from dataclasses import replace
from functools import cache

import pandas as pd
import pytest

from stationgcn import simulate
from stationgcn.config.settings import Settings
from stationgcn.model.training import train

KINDS = {"rain": {"kind": "precipitation"}, "wind_direction": {"kind": "direction"}, "humidity": {"max": 100}}


class World:
    """Sixteen simulated stations. Models train on fourteen of them, until `cut`."""

    tables = simulate(16, 330)
    cut = pd.Timestamp("2024-08-01")
    new = ("S03", "S11")

    def only(self, keep):
        """The tables, with the observations for which `keep(rows)` holds."""
        return replace(self.tables, observations=self.tables.observations.loc[keep])

    def past(self):
        stations, seen, issued = (
            table[~table["station"].isin(self.new)]
            for table in (self.tables.stations, self.tables.observations, self.tables.forecasts)
        )
        seen, issued = seen[seen["time"] < self.cut], issued[issued["issue_time"] < self.cut]
        return replace(self.tables, stations=stations, observations=seen, forecasts=issued)

    def settings(self, task, target="temperature", **keys):
        small = {"horizon": "2d", "variables": KINDS, "model": {"hidden": 16}, "training": {"epochs": 15}}
        return Settings.parse({"task": task, "target": target} | small | keys)

    @cache  # noqa: B019  (there is one world)
    def model(self, task, target="temperature"):
        return train(self.past(), self.settings(task, target)).model

    def cases(self, predictions, target="temperature"):
        truth = self.tables.observations[["station", "time", target]].rename(columns={target: "observed"})
        cases = predictions.merge(truth)
        inside = cases["observed"].between(cases["q05"], cases["q95"])
        return cases.assign(
            error=(cases["value"] - cases["observed"]).abs(), inside=inside, width=cases["q95"] - cases["q05"]
        )


@pytest.fixture(scope="session")
def world():
    return World()
