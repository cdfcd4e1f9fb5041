import json

import pandas as pd
import pytest

from stationgcn import InputError, load


@pytest.mark.parametrize("task", ["correct", "forecast", "fill"])
def test_a_saved_model_gives_the_same_numbers(world, task, tmp_path):
    model = world.model(task)
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    pd.testing.assert_frame_equal(*(one.predict_tables(world.tables, world.cut) for one in (model, again)))
    assert again.settings == model.settings


def test_saving_never_overwrites(world, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        world.model("correct").save(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_a_later_format_is_refused(world, tmp_path):
    world.model("correct").save(tmp_path)
    file = tmp_path / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        load(tmp_path)
