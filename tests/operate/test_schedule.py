"""Schedules on a real Prefect server."""

import re
import signal
import subprocess

import httpx
import pandas as pd
import pytest
from filelock import FileLock

from stationgcn.flows.predict import predict
from stationgcn.flows.schedule import scheduled

OFTEN = "* * * * * */15"  # the sixth field is seconds


def test_scheduled_training_and_prediction_fire_and_finish(
    trained, network, start, wait_for, store_of, tmp_path
):
    predict(trained)
    network.deliver(trained, 103)
    words = "schedule", trained, "--set", f"schedule.train={OFTEN}", "--set", f"schedule.predict={OFTEN}"
    env = {
        "PREFECT_API_URL": None,
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    }
    with start("-m", "stationgcn", *words, env=env, stdout=subprocess.PIPE) as process:
        address = next(
            match[0] for line in process.stdout if (match := re.search(r"http://127.0.0.1:\d+", line))
        )

        def finished():
            ended = {"flow_runs": {"state": {"name": {"any_": ["Completed", "Failed", "Crashed"]}}}}
            runs = httpx.post(f"{address}/api/flow_runs/filter", json=ended).json()
            return {run["parameters"]["job"] for run in runs} == {"train", "predict"} and runs

        assert {run["state_name"] for run in wait_for(finished)} == {"Completed"}
        artifacts = httpx.post(f"{address}/api/artifacts/filter", json={}).json()
        assert "<html" in httpx.get(address).text
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0

    with pytest.raises(httpx.ConnectError):
        httpx.get(address)
    assert {artifact["key"] for artifact in artifacts} == {"tiny-train", "tiny-predict"}
    assert "verdict" in store_of(trained).client.get_model_version("tiny", "2").tags
    issued = pd.read_parquet(trained.parent / "issued/tiny/correct-temperature")
    assert sorted(set(issued.issue_time)) == [network.day(day) for day in range(100, 104)]


def test_a_run_is_skipped_while_the_last_is_going_and_says_when_nothing_is_new(trained):
    def run():
        return scheduled("predict", trained, return_state=True).name

    with FileLock(trained.parent / ".stationgcn/predict.lock"):
        assert run() == "Skipped"
    assert [run(), run()] == ["Completed", "NoNewInput"]
