"""What the caller has set in torch neither changes the numbers nor is changed."""

from contextlib import contextmanager

import pandas as pd
import pytest
import torch

from stationgcn import load
from stationgcn.model.training import train


@contextmanager
def double_precision():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def state():
    return torch.get_default_dtype(), torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize(
    "callers_state", [double_precision, torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_training_loading_and_predicting_give_the_usual_numbers(world, callers_state, tmp_path):
    expected = world.model("correct").predict_tables(world.tables)
    with callers_state():
        before = state()
        train(world.past(), world.settings("correct")).model.save(tmp_path / "model")
        found = load(tmp_path / "model").predict_tables(world.tables)
        assert state() == before
    pd.testing.assert_frame_equal(found, expected)
