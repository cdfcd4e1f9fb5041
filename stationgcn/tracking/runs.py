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
        now = int(1000 * time.time())
        points = curves.stack().items()
        metrics = [
            Metric(_key(name), value, now, int(step)) for (step, name), value in points if np.isfinite(value)
        ]
        self.store.client.log_batch(self.id, metrics=metrics)

    def log_scores(self, scores: pd.DataFrame) -> None:
        """A `score_table` as `rmse`, `rmse_raw` and so on."""
        self.log_metrics(
            {
                name if method == "value" else f"{name}_{method}": value
                for (method, name), value in scores.stack().items()
                if method == "value" or name != "cases"
            }
        )

    def log_file(self, name: str, content: str | bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).write_bytes(content.encode() if isinstance(content, str) else content)
            self.store.client.log_artifact(self.id, str(Path(scratch, name)))

    def log_data(self, tables: Tables) -> None:
        """The tables' fingerprint, which the UI shows as the run's dataset."""
        sizes = {name: len(table) for name, table in _frames(tables).items()}
        digest = fingerprint(tables)
        dataset = Dataset(self.store.name, digest, "code", '{"tags": {}}', profile=json.dumps(sizes))
        self.store.client.log_inputs(self.id, [DatasetInput(dataset)])
        self.store.client.set_tag(self.id, "data_fingerprint", digest)

    def describe(self, text: str, *, name: str | None = None) -> None:
        self.store.client.set_tag(self.id, "mlflow.note.content", verbatim(text[:4000]))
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
            int(1000 * (started or time.time())),
            {"kind": kind, "mlflow.source.name": f"stationgcn {kind}", **(tags or {})},
            name or kind,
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
    sums = [
        int(pd.util.hash_pandas_object(table.sort_index(axis=1), index=False).sum())
        for table in _frames(tables).values()
    ]
    return f"{pd.util.hash_array(np.array([str(sums)], object))[0]:016x}"


def verbatim(text: str) -> str:
    """Markdown that shows `text` as it is, whatever it holds."""
    return textwrap.indent(text, "    ", lambda line: True)


def _frames(tables: Tables) -> dict[str, pd.DataFrame]:
    return {name: table for name, table in vars(tables).items() if isinstance(table, pd.DataFrame)}


def _key(name: str) -> str:
    return re.sub(r"[^\w .-]", "_", name)
