"""The time step and the columns that training settles, and the limits on their size."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import product

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.schema import suggest
from stationgcn.config.settings import Settings
from stationgcn.data.time_axis import TimeAxis, in_seconds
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
_SHORTEST_MONTH_S, _LONGEST_MONTH_S = 28 * _DAY_S, 31 * _DAY_S

REGULAR_SHARE = 0.6  # of the rows; if more lie at one point of the step, the reports are on a clock
# That clock follows summer time if the step is long, and the rows lie at two points that are an hour apart:
SUMMER_TIME_LEAST_STEP_S = 6 * _HOUR_S
SUMMER_TIME_BOTH_SHARE = 0.9  # more than this at the two
SUMMER_TIME_ONE_SHARE = 0.97  # and less than this at either


@dataclass(frozen=True)
class Layout:
    """The axes that training settles and prediction must keep."""

    step: timedelta
    offset: timedelta  # of the time axis from whole steps since 1970
    variables: tuple[str, ...]
    predictors: tuple[str, ...]
    attributes: tuple[str, ...]
    targets: tuple[str, ...]
    codes: tuple[tuple[str, str, tuple[float, ...]], ...] = ()  # table, column, values that mean "missing"

    @property
    def time_axis(self) -> TimeAxis:
        return TimeAxis(in_seconds(self.step), in_seconds(self.offset))


def infer_layout(tables: Tables, settings: Settings, *, main_table: str = "observations") -> Layout:
    """The time step and the columns of training data. Columns with no value at all are left out.

    `main_table` says what is predicted: like the observations it must hold the targets, and the time axis
    is laid through its times.
    """
    observations, forecasts = tables.observations, tables.forecasts
    if observations is None or not len(observations):
        raise InputError(f"{tables.place('observations')}: no rows; training needs observations")
    if tables.stations is None or tables.stations[COORDINATES[:2]].isna().any(axis=1).all():
        place = tables.places.get("stations", tables.place("observations"))
        raise InputError(f"{place}: no latitude and longitude; give them in `stations` or in the rows")
    if (main_rows := getattr(tables, main_table)) is None or not len(main_rows):
        raise InputError(f"{tables.place(main_table)}: no rows; this task needs {main_table}")
    columns = {
        table: _columns(getattr(tables, table), settings)
        for table in ("observations", "forecasts", "stations")
    }
    for table, target in product(dict.fromkeys(["observations", main_table]), settings.targets):
        if target not in columns[table]:
            raise _missing_target(tables, table, target)
    step_s = round(settings.step.total_seconds()) if settings.step else _step_s(observations, tables)
    codes = tuple(
        (table, name, far)
        for table in ("observations", "forecasts")
        for name, header in columns[table].items()
        if (far := far_codes(getattr(tables, table)[header].to_numpy()))
    )
    if forecasts is not None and len(forecasts):
        _check_overlap(observations, forecasts, tables)
    step, offset = timedelta(seconds=step_s), timedelta(seconds=_offset_s(main_rows, step_s))
    variables, predictors, attributes = (tuple(names) for names in columns.values())
    return Layout(step, offset, variables, predictors, (*COORDINATES, *attributes), settings.targets, codes)


def seconds(times: pd.Series) -> np.ndarray:
    """Whole seconds since 1970."""
    return times.to_numpy().astype("datetime64[s]", copy=False).view(np.int64)


def _columns(rows: pd.DataFrame | None, settings: Settings) -> dict[str, str]:
    """Each variable's name, as the settings spell it, and its column."""
    if rows is None:
        return {}
    headers = variables_in(rows)
    spelled = {find(name, headers): name for name in settings.named_variables}
    return {spelled.get(header, header): header for header in headers if rows[header].notna().any()}


def _missing_target(tables: Tables, table: str, target: str) -> InputError:
    place, headers = tables.place(table), variables_in(getattr(tables, table))
    if find(target, headers):
        return InputError(f"{place}: the target {target!r} has no values; check the export")
    mend = f"change `target`, or give `columns: {{{target}: NAME}}`; {suggest(target, headers)}"
    return InputError(f"{place}: no column of numbers for the target {target!r}; {mend}")


def _step_s(observations: pd.DataFrame, tables: Tables) -> int:
    """The usual spacing; the nearest round one where reports are irregular."""
    spacing = usual_spacing(observations)
    if spacing is None:
        raise InputError(f"{tables.place('observations')}: all rows have one time; training needs a record")
    step_s = round(spacing.total_seconds())
    _, shares = _phases(observations, step_s)
    regular = shares[0] > REGULAR_SHARE
    if _SHORTEST_MONTH_S <= step_s <= _LONGEST_MONTH_S and not regular:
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
    at_two_points = shares[:2].sum() > SUMMER_TIME_BOTH_SHARE and shares[0] < SUMMER_TIME_ONE_SHARE
    if step_s >= SUMMER_TIME_LEAST_STEP_S and at_two_points:
        for early, late in zip(phases[:2], phases[1::-1], strict=True):
            if (late - early) % step_s == _HOUR_S:
                return int(late)
    return int(phases[0]) if shares[0] > REGULAR_SHARE else 0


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
