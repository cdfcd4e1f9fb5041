"""What a training run logs."""

import io

import pandas as pd
from matplotlib.figure import Figure

from stationgcn.evaluate.report.page import render_report
from stationgcn.model.training import Training
from stationgcn.read.tables import Tables
from stationgcn.tracking.registry import HELD_OUT
from stationgcn.tracking.runs import Run


def log_training(run: Run, training: Training, scores: pd.DataFrame, tables: Tables) -> None:
    model = training.model
    run.log_params(model.settings.model_dump(mode="json") | {"chosen": training.chosen})
    run.log_data(tables)
    run.log_curves(training.curves)
    run.log_scores(scores)
    run.log_file(HELD_OUT, training.held_out.to_parquet(index=False))
    run.log_file("loss.png", _loss_plot(training.curves))
    report = render_report(
        training.held_out,
        model,
        title=f"{run.store.name}: held-out cases",
        curves=training.curves,
        notes=training.notes,
        tables=tables,
    )
    run.log_file("report.html", report)


def _loss_plot(curves: pd.DataFrame) -> bytes:
    figure = Figure(figsize=(7, 4))
    axes = figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "loss"})
    for name, losses in curves.items():
        axes.plot(losses.dropna(), marker=".", label=name)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=120)
    return picture.getvalue()
