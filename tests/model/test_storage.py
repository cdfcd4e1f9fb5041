import json
from dataclasses import replace

import pandas as pd
import pytest

from stationgcn import InputError, load
from stationgcn.features.correct.run import Run
from stationgcn.model.training import train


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


def edited(model, folder, change):
    """The model saved, with `change` applied to its part in `model.json`."""
    model.save(folder)
    description = json.loads((folder / "model.json").read_text())
    change(description["parts"][0])
    (folder / "model.json").write_text(json.dumps(description))
    return folder


@pytest.mark.parametrize("task", ["correct", "forecast", "fill"])
def test_moving_and_adding_features_leaves_a_saved_model_as_it_was(world, task, tmp_path, monkeypatch):
    model = world.model(task)
    model.save(tmp_path)
    expected, catalogue = model.predict_tables(world.tables, world.cut), model.task.catalogue
    monkeypatch.setattr(catalogue, "_features", dict(reversed(catalogue._features.items())))
    catalogue.feature("newcomer")(lambda situation: situation.first_guess)
    pd.testing.assert_frame_equal(load(tmp_path).predict_tables(world.tables, world.cut), expected)


def test_a_new_first_guess_and_a_new_window_leave_a_saved_model_as_it_was(world, tmp_path, monkeypatch):
    class HalfTheBias(Run):
        @property
        def first_guess(self):
            return super().first_guess - self.bias / 2

    old = world.model("correct")
    old.save(tmp_path)
    monkeypatch.setitem(old.task.first_guesses, "half_the_bias", HalfTheBias)
    monkeypatch.setattr(old.task, "window_feature", "running_bias")
    new = train(world.past(), world.settings("correct", training={"epochs": 1})).model.part.target
    assert (new.first_guess, new.window_feature) == ("half_the_bias", "running_bias")
    pd.testing.assert_frame_equal(*(one.predict_tables(world.tables) for one in (old, load(tmp_path))))


def test_a_feature_whose_width_has_changed_is_refused_on_loading(world, tmp_path, monkeypatch):
    world.model("correct").save(tmp_path)
    monkeypatch.setattr("stationgcn.features.correct.inputs.LONG_MEMORIES", [4])
    with pytest.raises(InputError, match="'long term bias' gives 5 inputs, but the model was trained on 9"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part["features"][1].update(name="moon_phase"), "'moon phase', which is unknown"),
        (lambda part: part["features"][3].update(variable="ozone"), r"\(ozone\)', which is unknown"),
        (lambda part: part["features"].pop(), "the weights do not fit"),
        (lambda part: part["features"].pop(0), "the weights do not fit"),
        (lambda part: part["target"].update(first_guess="emos"), "'emos', which is unknown"),
        (lambda part: part.update(head="quantiles"), "head: Input should be 'logistic'"),
        (lambda part: part["target"]["rules"].pop("input_limit"), "input_limit: Field required"),
        (lambda part: part["target"]["rules"].update(new_rule=1), "unknown key 'new_rule'"),
    ],
)
def test_a_description_that_this_code_cannot_honour_is_refused(world, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load(edited(world.model("correct"), tmp_path, change))


def test_a_model_predicts_by_its_own_stored_rules(world, tmp_path):
    def trust_nothing_out_of_range(part):
        part["target"]["rules"].update(out_of_range_correction=0)

    model = world.model("correct")
    runs = world.tables.forecasts.assign(cloud=lambda rows: rows["cloud"] + 2 * (rows["station"] == "S01"))
    usual, changed = (
        one.predict_tables(replace(world.tables, forecasts=runs), world.cut, baselines=True)
        for one in (model, load(edited(model, tmp_path, trust_nothing_out_of_range)))
    )
    outside = usual["status"] == "extrapolated"
    assert (usual["value"] - usual["running_bias"])[outside].abs().mean() > 0.1
    assert (changed["value"] - changed["running_bias"])[outside].abs().max() < 1e-4


@pytest.mark.parametrize("name", ["model.json", "arrays.npz"])
def test_a_file_that_was_cut_short_is_called_damaged(world, tmp_path, name):
    world.model("correct").save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:300])
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)
