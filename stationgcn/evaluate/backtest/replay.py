"""Training and predicting in one fold, through the code that runs in operation; and the folds joined."""

from dataclasses import dataclass, replace

import pandas as pd
from threadpoolctl import threadpool_limits

from stationgcn.config.errors import InputError
from stationgcn.config.settings import Settings
from stationgcn.distributions.columns import quantile_column
from stationgcn.evaluate.backtest.folds import Fold, known_at_start, shown_in
from stationgcn.evaluate.backtest.rivals import Rival, fit_rivals
from stationgcn.evaluate.cases import with_observations
from stationgcn.evaluate.scores import CRPS_LEVELS
from stationgcn.evaluate.verdict import LABELS
from stationgcn.model.model import Model
from stationgcn.model.training import Training, train
from stationgcn.read.tables import Tables
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.task import Task


@dataclass(frozen=True)
class Replay:
    rows: pd.DataFrame
    training: Training | None = None  # only of the last fold's model, for the report


@dataclass(frozen=True)
class Backtest:
    predictions: pd.DataFrame  # the rows and columns that `predict` would give
    cases: pd.DataFrame  # those that can be scored, with the rivals, more quantiles and `observed`
    training: Training  # the last fold's


def replay(fold: Fold, edges: bool, tables: Tables, settings: Settings) -> Replay:
    """With `edges`, the model's predictions and the rivals'; without, the column `no_edges` alone."""
    rivals: dict[str, Rival] = {}

    def add_rivals(task: Task, examples: Examples) -> None:
        rivals.update(fit_rivals(task, examples, settings))

    with threadpool_limits(settings.training.threads):  # scikit-learn's too
        try:
            past = known_at_start(fold, tables, settings)
            training = (
                train(past, settings, with_examples=add_rivals) if edges else train(past, _alone(settings))
            )
        except InputError as error:
            raise InputError(f"the training at {fold.start}: {error}") from None
        shown = shown_in(fold, tables, training.model)
        if not edges:
            values = training.model.predict_tables(shown, fold.start, fold.end)["value"]
            return Replay(values.to_frame("no_edges"))
        model = _with_dense_quantiles(training.model)
        rows = model.predict_tables(shown, fold.start, fold.end, baselines=True, rivals=rivals)
    if fold.end:
        return Replay(rows)
    without_caches = replace(training.model)
    return Replay(rows, replace(training, model=without_caches, held_out=training.held_out[:0]))


def join(replays: list[Replay], tables: Tables, hold_out: tuple[str, ...] = ()) -> Backtest:
    """From each fold's replay with edges, then each fold's without. Held-out stations alone are scored."""
    count = len(replays) // 2
    rows, alone = (
        pd.concat([one.rows for one in half], ignore_index=True)
        for half in (replays[:count], replays[count:])
    )
    rows["no_edges"] = alone["no_edges"].to_numpy()
    (training,) = (one.training for one in replays if one.training)
    model = training.model
    cases = with_observations(rows[rows["station"].isin(hold_out)] if hold_out else rows, tables, model)
    if cases.empty:
        raise InputError("--from: no prediction from then on has an observation to score it; start earlier")
    extra = [quantile_column(level) for level in CRPS_LEVELS if level not in model.settings.quantiles]
    extra += [method for method in LABELS if method not in ("value", *model.task.shown_baselines)]
    return Backtest(rows.drop(columns=extra, errors="ignore"), cases, training)


def _with_dense_quantiles(model: Model) -> Model:
    levels = tuple(sorted({*model.settings.quantiles, *CRPS_LEVELS}))
    return model.configured(model.settings.model_copy(update={"quantiles": levels}))


def _alone(settings: Settings) -> Settings:
    """With no station hearing of another."""
    return settings.model_copy(update={"graph": settings.graph.model_copy(update={"max_neighbours": 0})})
