"""The rules of `docs/architecture.md` hold, and its examples work."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BELOW_THE_MODEL = ["graph", "read", "data", "features", "tasks", "network", "distributions"]

WITH_THE_EXAMPLES = """
import json, sys
import pandas as pd
import stationgcn
from stationgcn.config.settings import Settings
from stationgcn.evaluate.report.importance import importance
from stationgcn.model.training import train

tables = stationgcn.simulate(20, 365)
training = train(tables, Settings(task="correct", target="temperature", model={"kind": "smoother"}))
training.model.save("model")
model, cases = stationgcn.load("model"), training.held_out
pd.testing.assert_frame_equal(model.predict_tables(tables), training.model.predict_tables(tables))

stored = sys.argv[1]
rows = stationgcn.load(f"{stored}/correct/model").predict(pd.read_parquet(f"{stored}/rows.parquet"))
pd.testing.assert_frame_equal(rows, pd.read_parquet(f"{stored}/correct/predictions.parquet"), atol=1e-3)

print(json.dumps({
    "network": type(model.part.fold_models.network).__module__,
    "network_weight": training.chosen["network_weight"],
    "reliance": importance(model)["clear and calm"],
    **{name: (cases[name] - cases["observed"]).abs().mean() for name in ("value", "running_bias")},
}))
"""


@pytest.fixture
def installed(tmp_path):
    """A folder with a copy of the package as a wheel has it."""
    ignore = shutil.ignore_patterns("__pycache__", "flows")
    shutil.copytree(ROOT / "stationgcn", tmp_path / "stationgcn", ignore=ignore)
    shutil.copytree(ROOT / "flows", tmp_path / "stationgcn/flows", ignore=ignore)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    return tmp_path


def run_in(folder, *words):
    env = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)


def lint_imports(folder):
    return run_in(folder, Path(sys.executable).with_name("lint-imports"), "--no-cache")


def lines_matching(pattern, files):
    return [
        f"{file.relative_to(ROOT)}: {line.strip()}"
        for file in files
        for line in file.read_text().splitlines()
        if re.search(pattern, line)
    ]


def test_imports_point_one_way(installed):
    result = lint_imports(installed)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("file", "module"),
    [
        ("tracking/runs.py", "stationgcn.flows.stages"),
        ("model/storage.py", "stationgcn.model.model"),
        ("network/plan.py", "stationgcn.tasks.task"),
        ("evaluate/scores.py", "torch"),
        ("operate/archive.py", "mlflow"),
    ],
)
def test_an_import_the_wrong_way_is_caught(installed, file, module):
    with (installed / "stationgcn" / file).open("a") as source:
        source.write(f"import {module}\n")
    result = lint_imports(installed)
    assert result.returncode == 1 and "BROKEN" in result.stdout


def test_nothing_outside_the_tasks_compares_a_tasks_name():
    files = [*ROOT.glob("flows/*.py"), *ROOT.glob("stationgcn/**/*.py"), *ROOT.glob("stationgcn/**/assets/*")]
    assert len(files) > 100
    assert not lines_matching(r"""\btask\W{0,2} (===?|!==?|(not )?in) [(\[{]?["']""", files)


def test_nothing_below_the_model_reads_the_projects_one_target():
    files = [file for folder in BELOW_THE_MODEL for file in ROOT.glob(f"stationgcn/{folder}/**/*.py")]
    assert len(files) > 50
    assert not lines_matching(r"\b(settings|project)\.target\b", files)


def test_the_manuals_new_input_and_new_network_train_and_leave_stored_models_alone(installed):
    manual = (ROOT / "docs/architecture.md").read_text()
    edits = re.findall(r"```python\n# (Add to|Change in) (\S+)\n(.*?)```", manual, re.DOTALL)
    assert len(edits) == 3
    for action, name, code in edits:
        file = installed / name
        source = file.read_text() if file.exists() else ""
        if action == "Add to":
            file.write_text(f"{source}\n\n{code}".lstrip())
        else:
            file.write_text(re.sub(rf"^{code.split()[0]} = .*\n", code, source, flags=re.MULTILINE))

    result = run_in(installed, sys.executable, "-c", WITH_THE_EXAMPLES, ROOT / "tests/stored/format-1")
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert found["network"] == "stationgcn.network.architectures.smoother"
    assert found["network_weight"] >= 0.5
    assert found["reliance"] > 0.05
    assert found["value"] < 0.75 * found["running_bias"]
