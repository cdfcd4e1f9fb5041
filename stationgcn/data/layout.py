"""The time step and the columns that training settles, and the limits on their size."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.schema import suggest
from stationgcn.config.settings import Settings
from stationgcn.read.columns.cells import far_codes
from stationgcn.read.columns.names import COORDINATES, find
from stationgcn.read.columns.times import usual_spacing
from stationgcn.read.reading import listed
from stationgcn.read.sites import respellings
from stationgcn.read.tables import Tables, ids_in, variables_in

_ROUND_STEPS_S = np.array(
    [1, 10, 30, *(60 * np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 360, 720, 1440]))]
)
_DAY_S, _HOUR_S = 86400, 3600


@dataclass(frozen=True)
class Layout:
    """The axes that training settles and prediction must keep."""

    step: timedelta
    offset: timedelta  # of the time axis from whole steps since 1970
    variables: tuple[str, ...]
    predictors: tuple[str, ...]
    attributes: tuple[str, ...]
    codes: tuple[tuple[str, str, tuple[float, ...]], ...] = ()  # table, column, values that mean "missing"


def infer_layout(tables: Tables, settings: Settings) -> Layout:
    """The time step and the columns of training data. Columns with no value at all are left out."""
    observations, forecasts = tables.observations, tables.forecasts
    if observations is None or not len(observations):
        raise InputError(f"{tables.place('observations')}: no rows; training needs observations")
    if tables.stations is None or tables.stations[COORDINATES[:2]].isna().any(axis=1).all():
        place = tables.places.get("stations", tables.place("observations"))
        raise InputError(f"{place}: no latitude and longitude; give them in `stations` or in the rows")
    if settings.task == "correct" and (forecasts is None or not len(forecasts)):
        raise InputError(f"{tables.place('forecasts')}: no rows; task 'correct' needs forecasts")
    columns = {
        table: _columns(tables, table, settings) for table in ("observations", "forecasts", "stations")
    }
    step_s = round(settings.step.total_seconds()) if settings.step else _step_s(observations, tables)
    stamped = forecasts if forecasts is not None and settings.task == "correct" else observations
    codes = tuple(
        (table, name, far)
        for table in ("observations", "forecasts")
        for name, header in columns[table].items()
        if (far := far_codes(getattr(tables, table)[header].to_numpy()))
    )
    if forecasts is not None and len(forecasts):
        _check_overlap(observations, forecasts, tables)
    step, offset = timedelta(seconds=step_s), timedelta(seconds=_offset_s(stamped, step_s))
    variables, predictors, attributes = (tuple(names) for names in columns.values())
    return Layout(step, offset, variables, predictors, (*COORDINATES, *attributes), codes)


def seconds(times: pd.Series) -> np.ndarray:
    """Whole seconds since 1970."""
    return times.to_numpy().astype("datetime64[s]", copy=False).view(np.int64)


def _columns(tables: Tables, table: str, settings: Settings) -> dict[str, str]:
    """Each variable's name, as the settings spell it, and its column."""
    rows = getattr(tables, table)
    headers = variables_in(rows)
    spelled = {find(name, headers): name for name in (*settings.variables, settings.target)}
    columns = {spelled.get(header, header): header for header in headers if rows[header].notna().any()}
    needed = table == "observations" or (table == "forecasts" and settings.task == "correct")
    if needed and (target := settings.target) not in columns:
        if target in spelled.values() and find(target, headers):
            raise InputError(f"{tables.place(table)}: the target {target!r} has no values; check the export")
        mend = f"change `target`, or give `columns: {{{target}: NAME}}`; {suggest(target, headers)}"
        raise InputError(f"{tables.place(table)}: no column of numbers for the target {target!r}; {mend}")
    return columns


def _step_s(observations: pd.DataFrame, tables: Tables) -> int:
    """The usual spacing; the nearest round one where reports are irregular."""
    spacing = usual_spacing(observations)
    if spacing is None:
        raise InputError(f"{tables.place('observations')}: all rows have one time; training needs a record")
    step_s = round(spacing.total_seconds())
    regular = _phases(observations, step_s)[1][0] > 0.6
    if 28 * _DAY_S <= step_s <= 31 * _DAY_S and not regular:
        raise InputError(
            f"{tables.place('observations')}: months differ in length; give daily or weekly values"
        )
    if regular:
        return step_s
    if step_s > _DAY_S:
        return round(step_s / _DAY_S) * _DAY_S
    return int(_ROUND_STEPS_S[np.abs(np.log(_ROUND_STEPS_S / step_s)).argmin()])


def _offset_s(rows: pd.DataFrame, step_s: int) -> int:
    """Where in a step most rows lie; zero if they are spread. Summer time may put some an hour earlier."""
    phases, shares = _phases(rows, step_s)
    if step_s >= 6 * _HOUR_S and shares[:2].sum() > 0.9 and shares[0] < 0.97:
        for early, late in zip(phases[:2], phases[1::-1], strict=True):
            if (late - early) % step_s == _HOUR_S:
                return int(late)
    return int(phases[0]) if shares[0] > 0.6 else 0


def _phases(rows: pd.DataFrame, step_s: int) -> tuple[np.ndarray, np.ndarray]:
    """The seconds into a step at which rows lie, and their shares; the commonest first."""
    times = rows["time"].value_counts(normalize=True, sort=False)
    shares = times.groupby(seconds(times.index.to_series()) % step_s).sum().round(9)
    shares = shares.sort_values(ascending=False, kind="stable")
    return shares.index.to_numpy(), shares.to_numpy()


def _check_overlap(observations: pd.DataFrame, forecasts: pd.DataFrame, tables: Tables) -> None:
    both = f"{tables.place('observations')} and {tables.place('forecasts')}"
    seen, issued = ids_in(observations), ids_in(forecasts)
    if not set(seen) & set(issued) and not respellings(issued, seen):
        examples = f"{listed(seen, 3)} against {listed(issued, 3)}"
        raise InputError(f"{both}: no station in common ({examples}); check which column is `station`")
    spans = [(table["time"].min(), table["time"].max()) for table in (observations, forecasts)]
    if spans[0][0] > spans[1][1] or spans[1][0] > spans[0][1]:
        periods = " against ".join(f"{first} to {last}" for first, last in spans)
        raise InputError(f"{both}: no time in common ({periods}); give the same period of both")
