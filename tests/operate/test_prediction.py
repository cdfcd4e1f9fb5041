"""`predict`, the archive of what it issued, and models outside the store."""

import numpy as np
import pandas as pd
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

import stationgcn as library
from stationgcn.config.project import load_project
from stationgcn.data.simulation import simulate
from stationgcn.flows import stages
from stationgcn.flows.predict import predict
from stationgcn.flows.train import train
from stationgcn.operate.archive import Archive

KEYS = ["station", "issue_time", "time"]


def archived(project_file):
    """As a user would read it."""
    return pd.read_parquet(Archive.of(load_project(project_file)).folder)


def test_the_latest_issue_read_alone_equals_the_same_issue_from_the_whole_record(trained, network):
    network.deliver(trained, 150)
    latest, whole = predict(trained).rows, predict(trained, end="2030-01-01").rows
    assert list(latest) == [*KEYS, "value", "q05", "q50", "q95", "raw", "status", "model_version"]
    assert set(latest.issue_time) == {network.day(150)} and set(latest.model_version) == {"1"}
    pd.testing.assert_frame_equal(latest, whole.tail(len(latest)).reset_index(drop=True), atol=1e-3)


def test_a_range_is_a_replay_and_is_not_archived(trained, network, stationgcn):
    output = trained.with_name("out.csv")
    words = "--from", "2024-03-01", "--to", "2024-03-03T01:00+01:00", "--output", output
    assert stationgcn("predict", trained, *words)[0] == 0
    assert sorted(set(pd.read_csv(output).issue_time.str[:10])) == ["2024-03-01", "2024-03-02", "2024-03-03"]
    assert not trained.with_name("issued").exists()


def test_a_repeated_run_says_that_nothing_is_new_and_keeps_what_was_issued(trained, stationgcn):
    first = predict(trained)
    train(trained, ["target=temperature", "training.seed=1", "training.epochs=30"])
    status, output, _ = stationgcn("predict", trained, "--model", "models:/tiny/2")

    assert status == 0 and output.startswith("No new input: the data still end at 2024-04-10")
    pd.testing.assert_frame_equal(archived(trained)[list(first.rows)], first.rows)


def test_a_late_run_completes_what_was_missing(trained, network):
    forecasts = network.until(100).forecasts
    late = (forecasts.station == "S2") & (forecasts.issue_time == network.day(100))
    forecasts[~late].to_parquet(trained.with_name("forecasts.parquet"))
    early = predict(trained)
    network.deliver(trained, 100)

    assert (early.issued, predict(trained).issued) == (10, 2)
    pd.testing.assert_frame_equal(archived(trained).head(10)[list(early.rows)], early.rows)


def test_a_scheduled_run_catches_up_without_replaying_the_past(trained, network):
    predict(trained, catch_up=True)
    network.deliver(trained, 105)
    predict(trained)  # by hand, in between
    network.deliver(trained, 107)
    predict(trained, catch_up=True)

    rows = archived(trained)
    assert sorted(set(rows.issue_time)) == [network.day(day) for day in range(100, 108)]
    assert len(rows) == 8 * 12 and not rows.duplicated(KEYS).any()
    assert predict(trained, catch_up=True).issued == 0


def test_an_issue_dated_far_ahead_does_not_stop_later_scheduled_runs(trained, network):
    predict(trained, catch_up=True)
    Archive.of(load_project(trained)).add(
        predict(trained).rows.assign(issue_time=network.day(900)), trained_until=network.day(100)
    )
    Archive.of(load_project(trained)).mark_caught_up(network.day(900))
    network.deliver(trained, 101)
    assert predict(trained, catch_up=True).issued == 12


def test_fill_archives_only_what_it_filled(write_project, prefect_server, tmp_path):
    file = write_project(tmp_path, simulate(5, 300, step="1h", leads=0), task="fill", training={"epochs": 1})
    train(file)
    rows = predict(file).rows
    assert len(rows) == 5 * 300 and len(archived(file)) == (rows.status != "observed").sum() > 0
    assert predict(file, catch_up=True).issued == 0


def test_an_exported_model_needs_neither_server(
    trained, network, stationgcn, free_port, monkeypatch, tmp_path
):
    expected, folder, output = predict(trained).rows, tmp_path / "exported", tmp_path / "out.parquet"
    assert stationgcn("export", trained, "--output", folder)[0] == 0
    assert stationgcn("export", trained, "--output", folder)[0] == 2

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port}")
    with temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{free_port}/api"}):
        assert stationgcn("predict", trained, "--model", folder, "--output", output)[0] == 0
    pd.testing.assert_frame_equal(pd.read_parquet(output), expected)

    tables = network.until(100)
    rows = library.load(folder).predict(pd.concat([tables.observations, tables.forecasts]))
    np.testing.assert_allclose(rows.tail(len(expected))["value"], expected["value"], atol=1e-3)


@pytest.mark.parametrize(("fault", "tries"), [(OSError("share is away"), 2), (library.InputError("bad"), 1)])
def test_reading_is_tried_again_unless_the_input_is_bad(trained, monkeypatch, fault, tries):
    calls, read_tables = [], stages.read.fn

    def flaky(project, **options):
        calls.append(options)
        if len(calls) == 1:
            raise fault
        return read_tables(project, **options)

    monkeypatch.setattr(stages.read, "fn", flaky)
    assert predict(trained, return_state=True).is_completed() == (tries == 2)
    assert len(calls) == tries


def test_a_station_left_out_for_lack_of_coordinates_is_named(trained):
    file = trained.with_name("forecasts.parquet")
    runs = pd.read_parquet(file)
    pd.concat([runs, runs[runs.station == runs.station.iloc[0]].assign(station="ghost")]).to_parquet(file)
    assert "left out for lack of coordinates: ghost" in predict(trained).summary


def test_a_scheduled_run_on_files_that_went_back_in_time_says_so(trained, network):
    predict(trained, catch_up=True)
    network.deliver(trained, 50)
    assert predict(trained, catch_up=True).summary.startswith("No new input")
    assert set(archived(trained).issue_time) == {network.day(100)}


@pytest.mark.parametrize("table", ["observations", "forecasts"])
def test_a_row_from_the_future_neither_stops_nor_changes_the_issuing(trained, network, table):
    predict(trained, catch_up=True)
    network.deliver(trained, 110)
    expected = predict(trained, start=str(network.day(110))).rows

    rows = getattr(network.until(110), table)
    stray = rows.tail(1).copy()
    stray[stray.select_dtypes("datetime").columns] += pd.Timedelta(days=36_500)
    pd.concat([rows, stray]).to_parquet(trained.with_name(f"{table}.parquet"))

    predicted = predict(trained, catch_up=True)
    assert f"{table}: rows dated after now" in predicted.summary
    assert archived(trained)["issue_time"].max() == network.day(110)
    latest = predicted.rows[predicted.rows["issue_time"] == network.day(110)]
    np.testing.assert_allclose(latest["value"], expected["value"], atol=1e-4)


@pytest.mark.parametrize("damaged", [slice(4, 40), slice(-8, None)], ids=["page", "footer"])
def test_a_damaged_file_of_the_archive_is_named(tmp_path, damaged):
    day, archive = pd.Timestamp("2024-01-01"), Archive(tmp_path, "issue_time")
    archive.add(pd.DataFrame({"station": ["A"], "issue_time": day, "status": "ok"}), trained_until=day)
    file = tmp_path / "2024-01-01.parquet"
    content = bytearray(file.read_bytes())
    content[damaged] = b"\xff" * len(content[damaged])
    file.write_bytes(content)
    with pytest.raises(library.InputError, match=r"2024-01-01\.parquet: damaged"):
        archive.read(day)
