"""A case is a prediction with the observation that came."""

import numpy as np
import pandas as pd

from stationgcn.evaluate.scores import group_key
from stationgcn.model.model import Model
from stationgcn.read.tables import Tables


def with_observations(predictions: pd.DataFrame, tables: Tables, model: Model) -> pd.DataFrame:
    """The rows for which the tables hold a measurement that passes quality control, in `observed`.

    Rows in which `fill` only repeats a measurement are no cases.
    """
    record = model.task_on(tables).record
    time, distinct = pd.MultiIndex.from_arrays(
        [predictions["time"], group_key(predictions, "lead")]
    ).factorize()
    valid_times = distinct.get_level_values(0).to_numpy("datetime64[s]")
    leads = distinct.get_level_values(1).to_numpy("timedelta64[s]")
    measured = record.verifying(model.settings.target, valid_times, leads)
    station = record.data.indexes["station"].get_indexer(predictions["station"])
    cases = predictions.assign(observed=np.where(station < 0, np.nan, measured[time, station]))
    return cases[cases["observed"].notna() & (cases["status"] != "observed")].reset_index(drop=True)
