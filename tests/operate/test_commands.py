"""The command line as a user meets it."""

import errno
import io
import json
import re
import signal
import subprocess
import sys
import threading

import httpx
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from stationgcn import cli
from stationgcn.config import project as projects
from stationgcn.flows import server as servers
from stationgcn.flows.local_server import listen
from stationgcn.operate.terminal import say

COMMANDS = "demo init inspect train predict backtest verify tune schedule rollback export ui"


def test_help_imports_no_large_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "stationgcn", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "rollback" in done.stdout
    assert not re.search(r"\| +(torch|pandas|numpy|prefect|mlflow|pydantic|rich)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS.split())
def test_every_command_has_help_and_takes_settings(command, capsys):
    assert cli.main([command, "-h"]) == 0
    assert "--set KEY=VALUE" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "Missing command"),
        (["[red]trian[/red]"], "[red]trian[/red]"),
        (["--install-completion"], "--install-completion"),
        (["init"], "FILE"),
        (["backtest"], "--from"),
        (["export"], "--output"),
        (["demo", "--task", "[/guess]"], "[/guess]"),
        (["tune", "--trials", "many"], "--trials"),
        (["ui", "--port", "65536"], "give a number up to 65535"),
    ],
)
def test_a_usage_error_exits_with_2_and_quotes_the_user_as_written(words, said, capsys):
    assert cli.main(words) == 2
    output, error = capsys.readouterr()
    assert output == "" and said in error


def fail_with(error, monkeypatch):
    def load_project(*_):
        raise error

    monkeypatch.setattr(projects, "load_project", load_project)


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (KeyboardInterrupt(), 130, ""),
        (BrokenPipeError(errno.EPIPE, "Broken pipe"), 1, "stationgcn: [Errno 32] Broken pipe\n"),
    ],
)
def test_an_interruption_and_a_failure_have_their_own_statuses(error, status, said, monkeypatch, capsys):
    fail_with(error, monkeypatch)
    assert cli.main(["train"]) == status
    assert capsys.readouterr().err == said


def test_a_file_that_ends_early_is_not_taken_for_the_user_giving_up(monkeypatch):
    fail_with(cut := EOFError("Ran out of input"), monkeypatch)
    with pytest.raises(RuntimeError) as raised:
        cli.main(["train"])
    assert raised.value.__cause__ is cut


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["train", "--set", "graph.treshold_km=3"], "did you mean 'threshold_km'"),
        (["train", "--set", "training.device=cuda:63"], "finds no cuda:63"),
        (["train", "--set", "observations=absent.csv"], "absent.csv"),
        (["predict", "--from", "soon"], "--from soon: not a time"),
        (["predict", "--from", "2031-01-01", "--output", "out.csv"], "no issue from 2031-01-01"),
        (["predict", "--output", "out.docx"], "out.docx: unknown format"),
        (["predict", "--output", "forecasts.parquet"], "is the project's forecasts"),
        (["predict", "--set", "name=other"], "`stationgcn train` makes one"),
        (["predict", "--set", "target=rain"], "train again"),
        (["predict", "--model", "models:/tiny/9"], "no model models:/tiny/9"),
        (["predict", "--model", "models:/tiny"], "write models:/NAME/VERSION"),
        (["predict", "--model", "nowhere"], "no model.json"),
        (["schedule"], "schedule: empty"),
        (["schedule", "--set", "schedule.train=daily"], "schedule.train: 'daily' is not a cron line"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(trained, stationgcn, store_of, monkeypatch, words, said):
    monkeypatch.chdir(trained.parent)
    before = sorted(trained.parent.iterdir())
    status, output, error = stationgcn(*words)

    assert (status, output) == (2, "") and said in error[error.rindex("stationgcn: ") :]
    assert sorted(trained.parent.iterdir()) == before
    store = store_of(trained)
    assert len(store.client.search_runs([store.experiment_id])) == 1


def test_a_prefect_server_that_is_down_is_named(trained, stationgcn, free_port):
    with temporary_settings({PREFECT_API_URL: f"http://me:secret@127.0.0.1:{free_port}/api"}):
        status, _, error = stationgcn("predict", trained)
    assert status == 1 and f"Prefect at http://127.0.0.1:{free_port}/api" in error and "secret" not in error


def test_a_failed_tls_handshake_is_left_for_prefect_to_judge():
    def answer_without_tls():
        connection, _ = listener.accept()
        with connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with listen(0) as listener:
        address = f"https://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=answer_without_tls, daemon=True).start()
        with temporary_settings({PREFECT_API_URL: f"{address}/api"}), servers.prefect_server():
            pass


def test_a_server_that_never_answers_the_tls_handshake_is_down(monkeypatch):
    monkeypatch.setattr(servers, "PATIENCE_S", 0.2)
    with listen(0) as silent:
        address = f"https://127.0.0.1:{silent.getsockname()[1]}/api"
        with (
            temporary_settings({PREFECT_API_URL: address}),
            pytest.raises(ConnectionError, match="does not answer"),
            servers.prefect_server(),
        ):
            pass


def test_init_writes_a_project_that_inspect_reads(tiny_project, stationgcn, monkeypatch):
    monkeypatch.chdir(tiny_project.parent)
    files = "stations.parquet", "observations.parquet", "forecasts.parquet"
    assert stationgcn("init", *files)[0] == 2  # there is one already
    tiny_project.unlink()
    assert stationgcn("init", *files)[0] == 0

    status, output, _ = stationgcn("inspect", "--json")
    assert status == 0 and "observations.parquet" in json.dumps(json.loads(output))
    assert "6 stations" in stationgcn("inspect")[1]


def test_the_demo_shows_each_task_and_replaces_only_its_own_files(stationgcn, tmp_path):
    quick = "--set", "training.epochs=1", "--set", "model.hidden=8", "--set", "model.members=2"
    for task, baseline in {"forecast": "persistence", "fill": "interpolation"}.items():
        status, output, _ = stationgcn("demo", tmp_path, "--task", task, *quick)
        assert status == 0 and re.search(rf"{baseline} .*% lower", output)

    with (tmp_path / "stations.csv").open("a") as stations:
        stations.write("mine,48,10,100\n")
    before = {file: file.read_bytes() for file in tmp_path.glob("*.*") if file.is_file()}
    status, _, error = stationgcn("demo", tmp_path)
    assert status == 2 and "stations.csv is not the demo's own" in error
    assert {file: file.read_bytes() for file in tmp_path.glob("*.*") if file.is_file()} == before


def test_ui_serves_the_projects_runs_and_stops(trained, start, wait_for):
    words = "-m", "stationgcn", "ui", trained, "--port", 0, "--no-browser"
    with start(*words, stdout=subprocess.PIPE) as process:
        address, experiment = re.search(
            r"(http://127.0.0.1:\d+)/#/experiments/(\d+)", process.stdout.readline()
        ).groups()
        query = {"experiment_ids": [experiment], "max_results": 5}
        answer = wait_for(lambda: httpx.post(f"{address}/api/2.0/mlflow/runs/search", json=query))
        (run,) = answer.json()["runs"]
        plot = httpx.get(
            f"{address}/get-artifact", params={"run_id": run["info"]["run_id"], "path": "loss.png"}
        )
        process.send_signal(signal.SIGINT)
        process.wait(120)
    assert run["info"]["run_name"] == "v1 gcn" and plot.content.startswith(b"\x89PNG")


def test_control_characters_do_not_reach_the_terminal():
    say("[red]Zürich\x1b[2J", "\r", file=(screen := io.StringIO()))
    assert screen.getvalue() == "[red]Zürich\\x1b[2J\n\\r\n"
