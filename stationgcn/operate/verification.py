"""Scoring the archive."""

from dataclasses import dataclass

import pandas as pd

from stationgcn.evaluate.cases import with_observations
from stationgcn.evaluate.scores import score_table
from stationgcn.model.model import Model
from stationgcn.operate.alarms import Alarm, find_alarms
from stationgcn.read.tables import Tables


@dataclass(frozen=True)
class Verification:
    cases: pd.DataFrame  # the issued forecasts whose observation has come
    scores: pd.DataFrame  # each a `score_table`
    by_station: pd.DataFrame
    by_lead: pd.DataFrame
    alarms: list[Alarm]


def trained_on_outcome(issued: pd.DataFrame, model: Model) -> pd.Series:
    """Which forecasts do not count, since they were issued late by a model that knew their outcome."""
    return (issued["time"] <= issued["trained_until"]) & (not model.task.looks_ahead)


def verify_issued(issued: pd.DataFrame, tables: Tables, model: Model) -> Verification | None:
    """`model` screens the observations. Gives `None` while no forecast that counts has one."""
    issued = issued[~trained_on_outcome(issued, model)]
    if issued.empty or (cases := with_observations(issued, tables, model)).empty:
        return None
    partial = cases.filter(regex=r"^(q\d|p_above_)").isna().any()  # asked for only part of the time
    cases, methods = cases.drop(columns=partial.index[partial]), ["value", *model.baselines]
    whole, stations, leads = (
        score_table(cases, methods, model.settings, by=by) for by in ((), ["station"], ["lead"])
    )
    alarms = find_alarms(cases, model.baselines[0], model.settings)
    return Verification(cases, whole, stations, leads, alarms)
