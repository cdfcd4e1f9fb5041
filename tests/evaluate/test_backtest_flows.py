import csv
import socket
import subprocess

import pandas as pd
import pytest
import yaml
from distributed import LocalCluster
from prefect import flow
from prefect.settings import PREFECT_API_URL, temporary_settings

from stationgcn import simulate
from stationgcn.cli import main
from stationgcn.config.project import load_project
from stationgcn.evaluate.backtest.tuning import Search, run_trial
from stationgcn.flows.backtest import backtest
from stationgcn.flows.cluster import open_workers, result_of
from stationgcn.flows.tune import _collect, tune
from stationgcn.tracking.runs import start_run
from stationgcn.tracking.store import open_store

pytestmark = pytest.mark.usefixtures("prefect_server")
FOLDS = {"start": "2024-03-20", "every": "25d"}


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **loopback) as running:
        yield running.scheduler_address


@pytest.fixture(scope="module")
def project(write_project, tmp_path_factory):
    sites = simulate(5, 10).stations.assign(station=["=1+1", "<script>", "c", "d", "e"])
    return write_project(tmp_path_factory.mktemp("backtest"), simulate(sites, 120))


def latest_run(project, kind):
    store = open_store(load_project(project))
    return store, store.client.search_runs([store.experiment_id], f"tags.kind = '{kind}'")[0]


def test_the_command_writes_predictions_and_a_report_and_registers_nothing(project, tmp_path, capsys):
    output, report = tmp_path / "out.csv", tmp_path / "report.html"
    words = ["backtest", project, "--from", "2024-03-20", "--output", output, "--report", report]
    assert main([*map(str, words), "--hold-out", "=1+1, c"]) == 0
    assert "The graph " in capsys.readouterr().out

    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert " ".join(rows[0]) == "station issue_time time value q05 q50 q95 raw status model_version"
    assert {row["station"] for row in rows if row["status"] == "new_station"} == {"'=1+1", "c"}
    store, run = latest_run(project, "backtest")
    assert {"rmse", "crps", "rmse_raw", "rmse_linear", "rmse_boosted", "rmse_no_edges"} <= set(
        run.data.metrics
    )
    logged = store.client.download_artifacts(run.info.run_id, "scores_by_station.parquet", str(tmp_path))
    assert len(pd.read_parquet(logged)) == 2 * 6
    assert "report.html" in [file.path for file in store.client.list_artifacts(run.info.run_id)]
    assert "held-out stations (2)" in report.read_text(encoding="utf-8")
    assert not store.client.search_registered_models()


def test_folds_on_two_dask_workers_equal_those_on_local_cores(project, cluster):
    local, remote = backtest(project, **FOLDS), backtest(project, **FOLDS, cluster=cluster)
    assert "Trained 2 times" in remote.summary
    assert not local.cases.duplicated(["station", "issue_time", "time"]).any()
    pd.testing.assert_frame_equal(remote.cases, local.cases, check_exact=True)


def test_tuning_logs_each_trial_and_prints_the_best_ones_lines(project, cluster):
    poor = ["training.weight_decay=0", "training.input_noise=0", "model.hidden=1", "training.epochs=20"]
    tuned = tune(project, poor, trials=4, cluster=cluster)
    store, parent = latest_run(project, "tune")
    children = store.client.search_runs(
        [store.experiment_id], f"tags.mlflow.parentRunId = '{parent.info.run_id}'", order_by=["metrics.rmse"]
    )
    assert sorted(child.info.run_name for child in children) == [f"trial {number}" for number in range(4)]
    assert parent.data.metrics["rmse"] == children[0].data.metrics["rmse"]

    lines = pd.json_normalize(yaml.safe_load(tuned.summary.split("\n\n")[-1])).to_dict("records")[0]
    assert lines == tuned.changes == {key: float(children[0].data.params[key]) for key in lines}
    tune(project, [*poor, *(f"{key}={value}" for key, value in lines.items())], trials=1)
    assert latest_run(project, "tune")[1].data.metrics["rmse"] == parent.data.metrics["rmse"]


def test_a_spent_budget_stops_every_trial_but_the_first(project):
    tables, settings = simulate(5, 120), load_project(project).settings
    assert run_trial({"model.layers": 1}, tables, settings, deadline=0) is None
    assert run_trial({}, tables, settings, deadline=0).score > 0


def test_a_trial_that_fails_is_marked_and_the_search_goes_on(project, cluster):
    loaded = load_project(project)
    search, store = Search(simulate(5, 120), loaded.settings), open_store(loaded)
    search.propose(), search.propose()

    @flow
    def failing():
        with open_workers(cluster, None) as pool, start_run(store, "tune") as run:
            (future,) = pool.mapper(int)([("no number",)])
            search.record(1, _collect(future, 1, run, search))

    failing()
    assert latest_run(project, "trial")[1].info.status == "FAILED"
    assert set(search.propose()) == set(search.space)


def test_workers_that_cannot_reach_prefect_are_named_before_any_work(cluster):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{deaf.getsockname()[1]}/api"})
        with (
            nowhere,
            pytest.raises(ConnectionError, match="cannot reach Prefect"),
            open_workers(cluster, None),
        ):
            pass


@pytest.mark.parametrize("remote", [False, True])
def test_a_worker_that_dies_costs_only_its_task(remote, cluster, tmp_path):
    dies_once = "echo >> dying; [ -e dead ] || { touch dead; kill -9 $PPID; }; echo again"
    outlasts_it = "echo >> steady; until [ -e dead ]; do sleep 0.1; done; sleep 0.5; echo once"

    @flow
    def both():
        with open_workers(*((cluster, None) if remote else (None, 2))) as pool:
            start = pool.mapper(subprocess.check_output, shell=True, text=True, cwd=tmp_path)
            return [result_of(future) for future in start([(dies_once,), (outlasts_it,)])]

    assert both() == ["again\n", "once\n"]
    assert [len((tmp_path / name).read_text()) for name in ("dying", "steady")] == [2, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("backtest --from soon", "--from soon: not a time"),
        ("backtest --from 2024-03-20 --every 0d", "must be longer than zero"),
        ("backtest --from 2024-03-20 --report observations.parquet", "ends with .html"),
        ("backtest --from 2024-03-20 --workers 0", "--workers"),
        ("backtest --from 2024-01-02", "the training at 2024-01-02"),
        ("tune --budget 10", "--budget: '10' is not a duration"),
        ("tune --trials 0", "give 1 or more"),
    ],
)
def test_bad_options_exit_with_2(words, message, project, capsys):
    assert main([*words.split(), str(project)]) == 2
    assert message in capsys.readouterr().err
