"""The registered model in other processes, and that no process calls out."""

import os
import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import pytest

from stationgcn.flows.predict import predict
from stationgcn.tracking.environment import DEFAULTS

NUMBERS = ["value", "q05", "q50", "q95", "raw"]

# Every Python process that starts with this on its path records and refuses what would leave loopback.
WATCH = """
import os, sys
def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if isinstance(host, bytes):
            host = host.decode()
        if host not in (None, "127.0.0.1", "localhost", "::1", "/"):
            with open(os.environ["CALLS"], "a") as calls:
                print(host, file=calls)
            raise OSError("refused by the test")
sys.addaudithook(watch)
"""

USERS_SCRIPT = """
import sys
import mlflow, pandas as pd, prefect
mlflow.set_tracking_uri(sys.argv[1])
model = mlflow.pyfunc.load_model("models:/tiny@champion")
assert "mlartifacts" in sys.modules["stationgcn"].__file__, "the model did not bring its own code"
observations, forecasts = pd.read_parquet("observations.parquet"), pd.read_parquet("forecasts.parquet")
latest = forecasts[forecasts.issue_time == forecasts.issue_time.max()]
model.predict(pd.concat([observations, forecasts])).to_parquet("both.parquet")
model.predict(latest.assign(time=latest.time.dt.tz_localize("UTC"))).to_parquet("alone.parquet")
"""

USERS_FLOW = """
import mlflow, prefect
from stationgcn.flows.train import train
print(train().version)
"""


@pytest.fixture
def watched(start, tmp_path):
    """Run Python as a user would: with nothing that tells MLflow or Prefect to keep quiet."""
    (tmp_path / "watch").mkdir()
    (tmp_path / "watch/sitecustomize.py").write_text(WATCH)
    (calls := tmp_path / "calls").touch()
    hidden = [
        *DEFAULTS,
        "CI",
        "GITHUB_ACTIONS",
        "PYTEST_CURRENT_TEST",
        *(k for k in os.environ if "PROXY" in k.upper()),
    ]
    env = dict.fromkeys(hidden) | {
        "PYTHONPATH": str(tmp_path / "watch"),
        "CALLS": str(calls),
        "HOME": str(tmp_path),
    }

    def run(*words, cwd):
        with start(*words, env=env, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            output, error = process.communicate()
        assert process.returncode == 0, error
        assert calls.read_text() == ""
        return output, error

    return run


def test_the_demo_is_quiet_and_contacts_no_host(watched, tmp_path):
    output, error = watched("-m", "stationgcn", "demo", "--set", "training.epochs=3", cwd=tmp_path)
    assert error == "" and len(output.splitlines()) < 25 and "models:/demo-correct@champion" in output
    assert len(pd.read_csv(tmp_path / "demo/predictions.csv")) == 40


def test_a_flow_called_from_a_users_script_contacts_no_host(trained, watched):
    assert watched("-c", USERS_FLOW, cwd=trained.parent)[0].split()[-1] == "2"


def test_a_new_process_loads_the_champion_and_gets_the_commands_numbers(trained, watched, store_of):
    expected = predict(trained).rows
    watched("-c", USERS_SCRIPT, store_of(trained).location.tracking_uri, cwd=trained.parent)
    for name in ("both", "alone"):
        rows = pd.read_parquet(trained.with_name(f"{name}.parquet")).tail(len(expected))
        pd.testing.assert_frame_equal(rows.reset_index(drop=True), expected, atol=1e-3)


@pytest.mark.skipif(sys.platform == "win32", reason="process groups")
def test_the_served_model_answers_json_with_the_commands_numbers(
    trained, network, store_of, start, wait_for, free_port
):
    network.deliver(trained, 103)
    expected, tables = predict(trained).rows, network.until(103)
    rows = pd.concat([tables.observations, tables.forecasts]).to_json(orient="records", date_format="iso")
    words = "-m", "mlflow", "models", "serve", "-m", "models:/tiny@champion", "--env-manager", "local"
    env = {"MLFLOW_TRACKING_URI": store_of(trained).location.tracking_uri}
    with start(*words, "--port", free_port, env=env, stderr=subprocess.DEVNULL):
        wait_for(lambda: httpx.get(f"http://127.0.0.1:{free_port}/ping").is_success)
        answer, refusal = (
            httpx.post(
                f"http://127.0.0.1:{free_port}/invocations",
                content=f'{{"dataframe_records": {records}}}',
                headers={"Content-Type": "application/json"},
                timeout=120,
            )
            for records in (rows, '[{"station": "S1"}]')
        )

    served = pd.DataFrame(answer.json()["predictions"]).tail(len(expected))
    assert "NaN" not in answer.text and set(served.model_version) == {"1"}
    assert list(pd.to_datetime(served.time)) == list(expected.time)
    np.testing.assert_allclose(served[NUMBERS], expected[NUMBERS], atol=1e-3)
    assert refusal.status_code == 400 and "time" in refusal.text
