"""Daily models and an archive of format 1, stored as plain folders, still give their numbers."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import stationgcn
from stationgcn.operate.archive import Archive

STORED = Path(__file__).with_name("format-1")
EVER = pd.Timestamp("2000-01-01")


@pytest.mark.parametrize("task", ["correct", "forecast", "fill"])
def test_a_stored_model_predicts_its_stored_numbers(task):
    predictions = stationgcn.load(STORED / task / "model").predict(pd.read_parquet(STORED / "rows.parquet"))
    expected = pd.read_parquet(STORED / task / "predictions.parquet")
    pd.testing.assert_frame_equal(predictions, expected, atol=1e-3)


def test_a_stored_archive_reads_and_grows(tmp_path):
    archive = Archive(shutil.copytree(STORED / "correct/issued", tmp_path / "issued"), "issue_time")
    expected, kept = pd.read_parquet(STORED / "correct/predictions.parquet"), archive.read(EVER)
    pd.testing.assert_frame_equal(kept[list(expected)], expected.head(20))

    assert archive.add(expected, trained_until=kept["trained_until"][0]) == len(expected) - 20
    pd.testing.assert_frame_equal(archive.read(EVER)[list(expected)], expected)


def test_an_archive_of_a_later_format_or_a_damaged_one_is_refused(tmp_path):
    rows = pd.read_parquet(STORED / "correct/predictions.parquet")
    rows.attrs = {"format_version": 99}
    rows.to_parquet(file := tmp_path / "2024-04-30.parquet")
    with pytest.raises(stationgcn.InputError, match="has format 99"):
        Archive(tmp_path, "issue_time").read(EVER)
    file.write_text("torn")
    with pytest.raises(stationgcn.InputError, match="damaged"):
        Archive(tmp_path, "issue_time").read(EVER)
