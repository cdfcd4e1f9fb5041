"""MLflow runs, and what every kind of run logs."""

import json
import re
import tempfile
import textwrap
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow import MlflowException
from mlflow.entities import Dataset, DatasetInput, Metric, Param

from stationgcn.operate.claims import claim
from stationgcn.read.tables import Tables
from stationgcn.tracking.store import Store

LONGEST_DESCRIPTION = 4000  # characters; once indented, it must fit a tag of MLflow's, which holds 8,000


@dataclass(frozen=True)
class Run:
    """A run in progress. Everything is logged in batches."""

    store: Store
    id: str

    def log_params(self, values: Mapping[str, object]) -> None:
        """Nested keys are joined by dots, as `--set` takes them."""
        flat = pd.json_normalize(dict(values)).to_dict("records")[0]
        params = [Param(_key(key), str(value)) for key, value in flat.items() if value is not None]
        self.store.client.log_batch(self.id, params=params)

    def log_metrics(self, values: Mapping[str, float]) -> None:
        self.log_curves(pd.DataFrame([values], dtype=float))

    def log_curves(self, curves: pd.DataFrame) -> None:
        """One metric per column, with the index as its steps. NaN is left out."""
        now_ms = _milliseconds(time.time())
        metrics = [
            Metric(_key(name), value, now_ms, int(step))
            for (step, name), value in curves.stack().items()
            if np.isfinite(value)
        ]
        self.store.client.log_batch(self.id, metrics=metrics)

    def log_scores(self, scores: pd.DataFrame) -> None:
        """A `score_table` as `rmse`, `rmse_raw` and so on."""
        metrics = {}
        for (method, score), value in scores.stack().items():
            if method == "value":
                metrics[score] = value
            elif score != "cases":  # their number is logged once, with the model's scores
                metrics[f"{score}_{method}"] = value
        self.log_metrics(metrics)

    def log_file(self, name: str, content: str | bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, name)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
            self.store.client.log_artifact(self.id, str(file))

    def log_data(self, tables: Tables) -> None:
        """The tables' fingerprint, which the UI shows as the run's dataset."""
        sizes = {name: len(table) for name, table in _frames(tables).items()}
        digest = fingerprint(tables)
        dataset = Dataset(
            self.store.name, digest, source_type="code", source='{"tags": {}}', profile=json.dumps(sizes)
        )
        self.store.client.log_inputs(self.id, [DatasetInput(dataset)])
        self.store.client.set_tag(self.id, "data_fingerprint", digest)

    def describe(self, text: str, *, name: str | None = None) -> None:
        self.store.client.set_tag(self.id, "mlflow.note.content", verbatim(text[:LONGEST_DESCRIPTION]))
        if name:
            self.store.client.update_run(self.id, name=name)


@contextmanager
def start_run(
    store: Store,
    kind: str,
    *,
    name: str | None = None,
    tags: Mapping[str, str] | None = None,
    started: float | None = None,
) -> Iterator[Run]:
    """A run that ends with the block. If the process dies, the next `open_store` ends it as killed."""
    with store.reached():
        created = store.client.create_run(
            store.experiment_id,
            start_time=_milliseconds(started or time.time()),
            tags={"kind": kind, "mlflow.source.name": f"stationgcn {kind}", **(tags or {})},
            run_name=name or kind,
        )
        run = Run(store, created.info.run_id)
        with claim(store.claims, run.id):
            try:
                yield run
            except BaseException:
                with suppress(MlflowException):
                    store.client.set_terminated(run.id, "FAILED")
                raise
            store.client.set_terminated(run.id)


def fingerprint(tables: Tables) -> str:
    """Sixteen hex digits that change with any value, and not with the order of rows or columns."""
    table_hashes = []
    for table in _frames(tables).values():
        row_hashes = pd.util.hash_pandas_object(table.sort_index(axis=1), index=False)
        table_hashes.append(int(row_hashes.sum()))  # a sum is the same in any order
    (combined,) = pd.util.hash_array(np.array([str(table_hashes)], object))
    return f"{combined:016x}"


def verbatim(text: str) -> str:
    """Markdown that shows `text` as it is, whatever it holds."""
    return textwrap.indent(text, "    ", lambda line: True)


def _frames(tables: Tables) -> dict[str, pd.DataFrame]:
    return {name: table for name, table in vars(tables).items() if isinstance(table, pd.DataFrame)}


def _milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


def _key(name: str) -> str:
    """`name` in the characters that MLflow allows for a metric or a parameter."""
    return re.sub(r"[^\w .-]", "_", name)
