from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from stationgcn import InputError, simulate
from stationgcn.config.settings import Settings
from stationgcn.model.preparation import choose_transforms, link, pose_task, prepare
from stationgcn.model.training import cut_windows, fit_network, train
from stationgcn.network import regions, ridge
from stationgcn.network.batches import Batches

CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def settings(task="correct", model=None, **training):
    keys = {"task": task, "target": "temperature", "horizon": "2d", "model": {"hidden": 16} | (model or {})}
    return Settings.parse(keys | {"training": {"epochs": 4, "device": "cpu"} | training})


def rmse(cases, column="value"):
    return np.sqrt(np.mean((cases[column] - cases["observed"]) ** 2))


def test_a_seed_repeats_a_training_and_leaves_the_callers_random_state():
    tables, state = simulate(6, 90), torch.get_rng_state()
    first, again, other = (train(tables, settings(seed=seed)).held_out for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert rmse(first) != rmse(other)
    assert torch.equal(state, torch.get_rng_state())


def test_a_fold_fits_nothing_to_the_samples_that_it_holds_out(monkeypatch):
    for grid in (
        "DISCOUNTS",
        "PENALTIES",
        "SHARED_PENALTIES",
    ):  # choosing these is what held-out errors are for
        monkeypatch.setattr(ridge, grid, (0.1,) * 5)
    data = prepare(simulate(8, 120), settings(epochs=1, batch_size=999))
    task = pose_task(choose_transforms(data, link(data)), data.settings)
    examples = cut_windows(task, data.settings)
    held = (examples.time_fold == 0)[:, None, None]
    changed = replace(
        examples,
        windows=replace(
            examples.windows, inputs=examples.windows.inputs * (1 + 0.1 * held).astype(np.float32)
        ),
        residual=examples.residual * (1 + 0.1 * held).astype(np.float32),
    )
    before, after = (
        fit_network(task, part, data.settings).models.state_dict() for part in (examples, changed)
    )
    for name in before:
        first, second = (
            state[name].transpose(0, 1) if name == "linear" else state[name] for state in (before, after)
        )
        torch.testing.assert_close(first[0], second[0], msg=name)
    assert not torch.allclose(before["linear"][:, 1], after["linear"][:, 1])


def test_the_network_learns_what_the_linear_stage_cannot():
    result = train(simulate(20, 365), settings(epochs=None))
    assert result.chosen["network_weight"] >= 0.75
    assert result.curves["val_loss"].min() < 0.9 * result.curves["val_loss"].iloc[0]
    assert rmse(result.held_out) < 0.7 * rmse(result.held_out, "running_bias")


def test_with_nothing_to_learn_training_stops_early_and_does_no_harm():
    tables = simulate(10, 200, leads=1, outages=0)
    noise = np.random.default_rng(0).normal(size=len(tables.forecasts))
    seen = tables.forecasts[["station", "time"]].assign(temperature=tables.forecasts["temperature"] + noise)
    result = train(replace(tables, observations=seen), settings(epochs=60))
    assert len(result.curves) < 60
    assert rmse(result.held_out) <= rmse(result.held_out, "running_bias")


def test_subgraphs_bound_a_step_and_cost_no_accuracy(monkeypatch):
    tables, sizes, loss = simulate(300, 60, leads=1), [], Batches.training_loss
    whole = train(tables, settings())
    monkeypatch.setattr(
        Batches, "training_loss", lambda *given: sizes.append(len(given[1].stations)) or loss(*given)
    )
    parts = train(tables, settings(subgraph_size=40))
    assert max(sizes) < 90
    assert rmse(parts.held_out) < 1.03 * rmse(whole.held_out)


def test_prediction_by_regions_equals_that_on_the_whole_graph(monkeypatch):
    tables = simulate(200, 40, leads=1)
    model = train(tables, settings(epochs=10)).model
    model.part.calibration.stage_weights[:] = 1
    whole = model.predict_tables(tables)
    monkeypatch.setattr(regions, "LARGEST_REGION", 20)
    assert len(regions.prediction_regions(model.graph, model.settings.model)) == 16
    pd.testing.assert_frame_equal(replace(model).predict_tables(tables), whole, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "fusion"), [("correct", "concat"), ("forecast", "add"), ("fill", "multiply")]
)
def test_funet_beats_the_baseline_in_every_task(task, fusion):
    result = train(simulate(8, 150), settings(task, {"kind": "funet", "fusion": fusion}, epochs=20))
    assert result.model.part.fold_models.network.first_convolution.bias.abs().sum() > 0
    assert rmse(result.held_out) < 0.8 * rmse(result.held_out, result.model.baselines[0])


@pytest.mark.parametrize("device", ["cuda:63", "tpu"])
def test_an_absent_device_is_refused_by_name(device):
    with pytest.raises(InputError, match=f"training.device.*{device}"):
        train(simulate(3, 30), settings(device=device))


@CUDA
@pytest.mark.parametrize(("task", "kind"), [("correct", "gcn"), ("forecast", "funet"), ("fill", "gcn")])
def test_cuda_repeats_itself_and_is_as_accurate_as_the_cpu(task, kind):
    tables, devices = simulate(40, 200), ("cpu", "cuda", "cuda")
    cpu, cuda, again = (
        train(tables, settings(task, {"kind": kind}, device=d, subgraph_size=20)) for d in devices
    )
    assert cuda.chosen["device"] == "cuda"
    assert rmse(cuda.held_out) == pytest.approx(rmse(cpu.held_out), rel=0.03)
    pd.testing.assert_frame_equal(cuda.held_out, again.held_out)
    assert cuda.model.predict_tables(tables)["value"].notna().all()


@CUDA
def test_no_step_on_cuda_waits_for_the_host(monkeypatch):
    from stationgcn.network.optimiser import Adam

    loss, step, steps = Batches.training_loss, Adam.step, []

    def begin(*given):
        torch.cuda.set_sync_debug_mode("error")
        return loss(*given)

    def end(*given):
        steps.append(step(*given))
        torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Batches, "training_loss", begin)
    monkeypatch.setattr(Adam, "step", end)
    train(simulate(20, 100), settings(device="cuda"))
    assert len(steps) > 10
