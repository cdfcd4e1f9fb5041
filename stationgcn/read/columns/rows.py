"""Arranged rows with what they mean, and how those of several files become one table."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stationgcn.config.schema import format_duration
from stationgcn.read.columns.cells import far_codes, is_among
from stationgcn.read.columns.names import find, plain
from stationgcn.read.reading import Reading
from stationgcn.read.stated import Stated
from stationgcn.read.units import conversion, usual_spelling


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame  # keys, coordinates and variables under our names; keys may repeat
    stated: dict[str, Stated]  # by variable
    labels: pd.DataFrame  # the same rows' other columns, which may tell apart those with one key
    reading: Reading


def joined_rows(parts: list[Rows], reading: Reading) -> Rows:
    """End to end. A variable takes the spelling and the units of the first part that has them."""
    frames, stated = [], dict[str, Stated]()
    names: dict[str, None] = {}
    for part in parts:
        spelling = {name: find(name, names) or name for name in part.frame}
        frame = part.frame.rename(columns=spelling)
        names |= dict.fromkeys(frame.columns)
        for name, own in part.stated.items():
            name = spelling[name]
            stated[name] = _merged(stated.get(name, own), own, name, part.reading)
            if own.units not in (None, stated[name].units):
                frame[name] = in_units(
                    frame[name].to_numpy(), own.units, stated[name].units, name, part.reading
                )
        frames.append(frame)
    labels = pd.concat([part.labels for part in parts], ignore_index=True)
    return Rows(pd.concat(frames, ignore_index=True), stated, labels, reading)


def with_units_of_their_own(sources: list[Rows]) -> list[Rows]:
    """Sources of one table, ready to be joined. One that states no units for a variable has the project's.

    If the project has none either, while another source does, there is no telling what it is in.
    """
    with_units = {plain(name) for source in sources for name, own in source.stated.items() if own.units}
    settled = []
    for source in sources:
        stated, reading = dict(source.stated), source.reading
        for name in (
            name for name, own in source.stated.items() if not own.units and plain(name) in with_units
        ):
            if declared := reading.declared_units.get(name):
                stated[name] = replace(stated[name], units=usual_spelling(declared) or declared)
            else:
                mend = f"give `variables.{name}.units`, which this source is then taken to be in"
                reading.object_to(f"another source states the units of {name}, but this one does not; {mend}")
        settled.append(replace(source, stated=stated))
    return settled


def in_units(
    values: np.ndarray, given: str | None, wanted: str | None, name: str, reading: Reading
) -> np.ndarray:
    """Values of a variable that one table holds in several units."""
    convert = conversion(given, wanted)
    if convert is None or convert.period_power:
        mend = "choose one with `where`, or read each as a source of its own, with a `scale`"
        raise reading.error(f"{name} comes in {wanted} and in {given}, which cannot be converted; {mend}")
    is_code = is_among(values, far_codes(values))  # once converted, a code could not be recognised
    reading.count(f"missing-value codes in {name}", is_code.sum())
    reading.count(f"values of {name} converted from {given} to {wanted}", np.isfinite(values[~is_code]).sum())
    return convert(np.where(is_code, np.nan, values))


def _merged(earlier: Stated, later: Stated, name: str, reading: Reading) -> Stated:
    """Where reports differ in their period, each station's spacing must tell it."""
    if earlier.statistic and later.statistic and earlier.statistic != later.statistic:
        both = f"a {later.statistic} here and a {earlier.statistic} in an earlier file"
        raise reading.error(f"{name} is {both}; give each its own name under `columns`")
    for lead in earlier.lead_periods.keys() & later.lead_periods.keys():
        if earlier.lead_periods[lead] != later.lead_periods[lead]:
            here, there = (format_duration(one.lead_periods[lead]) for one in (later, earlier))
            both = f"{here} here and {there} in an earlier file"
            raise reading.error(f"at lead {format_duration(lead)}, {name} covers {both}; read one kind only")
    return replace(
        earlier,
        units=earlier.units or later.units,
        statistic=earlier.statistic or later.statistic,
        period=earlier.period if earlier.period == later.period else None,
        lead_periods={**earlier.lead_periods, **later.lead_periods},
    )
