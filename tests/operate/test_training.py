"""What `train` logs and registers, and who becomes champion."""

import io
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

from stationgcn.data.simulation import simulate
from stationgcn.flows.train import train
from stationgcn.tracking.runs import fingerprint

ONE_STEP = ["training.epochs=1", "training.batch_size=1000000"]


def champion(store):
    return store.client.get_model_version_by_alias(store.name, "champion")


def test_the_run_holds_settings_curves_scores_and_files(trained, store_of):
    store = store_of(trained)
    run = store.client.get_run(champion(store).run_id)
    files = Path(run.info.artifact_uri.removeprefix("file://"))
    held_out = pd.read_parquet(files / "held_out.parquet")

    assert (run.info.status, run.info.run_name, run.data.tags["verdict"]) == (
        "FINISHED",
        "v1 gcn",
        "promoted",
    )
    assert run.data.params["step"] == "1d" and float(run.data.params["graph.threshold_km"]) > 0
    assert run.inputs.dataset_inputs[0].dataset.digest == run.data.tags["data_fingerprint"]
    for curve in ("train_loss", "val_loss"):
        assert len(store.client.get_metric_history(run.info.run_id, curve)) > 1
    for metric, column in {"rmse": "value", "rmse_raw": "raw", "rmse_running_bias": "running_bias"}.items():
        expected = ((held_out[column] - held_out["observed"]) ** 2).mean() ** 0.5
        assert run.data.metrics[metric] == pytest.approx(expected, rel=1e-4)
    assert (files / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert "held-out cases" in (files / "report.html").read_text()
    assert not [file for file in trained.parent.rglob("*") if file.suffix in (".pkl", ".pickle", ".pt")]


def test_each_stage_is_a_task_and_the_summary_an_artifact(trained, store_of, wait_for):
    store = store_of(trained)
    flow_run = store.client.get_run(champion(store).run_id).data.tags["prefect_flow_run"]
    stages = {"read_tables", "prepare", "link", "cut_windows", "fit_network", "register", "promote"}
    with get_client(sync_client=True) as client:
        of_run = FlowRunFilter(id={"any_": [flow_run]})
        wait_for(
            lambda: stages <= {t.name.split("-")[0] for t in client.read_task_runs(flow_run_filter=of_run)}
        )
        (artifact,) = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [flow_run]}))
    assert "Version 1 is now the champion" in artifact.data
    assert all(line.startswith("    ") for line in artifact.data.splitlines())  # so no text is markup


def test_the_fingerprint_follows_values_and_not_order():
    tables = simulate(3, 20)
    same = type(tables)(tables.stations, tables.observations.iloc[::-1, ::-1], tables.forecasts)
    changed = pd.read_parquet(io.BytesIO(tables.observations.to_parquet()))
    changed.loc[5, "temperature"] += 0.01
    assert fingerprint(same) == fingerprint(tables)
    assert fingerprint(type(tables)(tables.stations, changed, tables.forecasts)) != fingerprint(tables)


def test_a_model_trained_for_one_step_does_not_become_champion(write_project, stationgcn, store_of, tmp_path):
    file = write_project(tmp_path, simulate(20, 365), model={"hidden": 16}, training={"epochs": 40})
    train(file)
    status, output, _ = stationgcn("train", file, "--set", ONE_STEP[0], "--set", ONE_STEP[1])

    store = store_of(file)
    tags = store.client.get_model_version("tiny", "2").tags
    assert status == 0 and "Version 2 is not the champion" in output and "both held out" in output
    assert str(champion(store).version) == "1" and tags["verdict"] == "not promoted"
    assert float(tags["rmse"]) > 1.02 * float(tags["champion_rmse"])


def test_rollback_undoes_promotions_one_by_one(trained, stationgcn, store_of):
    assert train(trained).verdict.promoted  # as good as the champion
    assert train(trained, ["target=wind_speed"]).verdict.reason == "the target has changed"

    for version in ("2", "1"):
        assert stationgcn("rollback", trained)[0] == 0
        assert str(champion(store_of(trained)).version) == version
    status, _, error = stationgcn("rollback", trained)
    assert status == 2 and "nothing to roll back" in error


def test_two_first_trainings_at_once_both_succeed(tiny_project, start, store_of, tmp_path):
    """Each starts a Prefect server of its own, on a database that does not exist yet either."""
    words, env = ("-m", "stationgcn", "train", tiny_project), {"PREFECT_HOME": str(tmp_path / "prefect")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start(*words, env=env, **pipes) as one, start(*words, env=env, **pipes) as other:
        outputs, errors = zip(one.communicate(), other.communicate(), strict=True)

    assert (one.returncode, other.returncode) == (0, 0), errors
    assert errors == ("", "")
    assert sorted("it is the first model" in output for output in outputs) == [False, True]
    assert str(champion(store_of(tiny_project)).version) == "2"
