import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from stationgcn import simulate
from stationgcn.config.settings import Settings
from stationgcn.evaluate.report.importance import importance
from stationgcn.evaluate.report.page import render_report
from stationgcn.evaluate.verdict import comparison, verdict
from stationgcn.model.training import train

NAMES = ["<script>", "=1+1", "</script><img src=x onerror=alert(1)>", "{{ 7*7 }} & 'é'", "__proto__"]
MARKUP = "<img src=x onerror=alert(2)>"
PROJECTS = {
    "correct": {"target": "temperature", "thresholds": [5]},
    "forecast": {
        "target": "wind_direction",
        "horizon": "3d",
        "variables": {"wind_direction": {"kind": "direction"}},
    },
    "fill": {"target": "rain", "thresholds": [0.1], "variables": {"rain": {"kind": "precipitation"}}},
}


def verdict_on(cases, settings):
    return verdict(comparison(cases, settings), settings, has_neighbours=True)


def trained(task, tables):
    tiny = {"model": {"hidden": 8, "members": 2}, "training": {"epochs": 2}}
    return train(tables, Settings.parse({"task": task, **tiny, **PROJECTS[task]}))


@pytest.fixture(scope="module")
def tables():
    sites = simulate(len(NAMES), 10).stations.assign(station=NAMES)
    tables = simulate(sites, 120)
    return replace(tables, forecasts=tables.forecasts.rename(columns={"cloud": MARKUP}))


@pytest.fixture(scope="module")
def training(tables):
    return trained("correct", tables)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """`with opened(html) as page` fails on any console message, script error, dialog or request."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")

    @contextmanager
    def open_page(html):
        file = tmp_path_factory.mktemp("report") / "report.html"
        file.write_text(html, encoding="utf-8")
        page, events = browser.new_page(offline=True), []
        page.set_default_timeout(120_000)
        for kind in ("console", "pageerror", "request"):
            page.on(kind, lambda event: events.append(getattr(event, "url", event)))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.goto(file.as_uri())
        yield page
        assert "NaN" not in page.evaluate(
            "[...document.querySelectorAll('section')].map(s => s.innerHTML).join()"
        )
        page.close()
        assert events == [file.as_uri()]

    with sync_playwright() as playwright:
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(executable_path=chromium, chromium_sandbox=not as_root)
        yield open_page


@pytest.mark.parametrize("task", PROJECTS)
def test_the_picker_draws_each_station_and_names_stay_text(task, tables, opened):
    one = trained(task, tables)
    html = render_report(
        one.held_out, one.model, title=MARKUP, curves=one.curves, notes=[MARKUP], tables=tables
    )
    with opened(html) as page:
        assert sorted(page.locator("#station option").all_text_contents()) == sorted(NAMES)
        assert page.text_content("h1") == page.text_content("#notes li") == MARKUP
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
        assert page.is_visible("#lead") == (task != "fill")
        drawn = set()
        for name in NAMES:
            page.select_option("#station", label=name)
            count = (one.held_out.station == name).sum()
            assert page.text_content("#station-scores").startswith(f"{name}: {count} cases")
            drawn.add(page.inner_html("#series"))
        assert len(drawn) == len(NAMES)


def test_a_click_on_the_map_shows_that_stations_observations_at_the_chosen_lead(training, opened):
    cases = training.held_out
    with opened(render_report(cases, training.model, title="t")) as page:
        page.locator("#map .site", has_text="=1+1").dispatch_event("click")
        page.select_option("#lead", label="1 d")
        shown = [text.split(": ") for text in page.locator("#series .observed title").all_text_contents()]
    rows = cases[(cases.station == "=1+1") & (cases.time - cases.issue_time == "1D")].sort_values("time")
    assert [day for day, _ in shown] == rows.time.dt.strftime("%Y-%m-%d").tolist()
    np.testing.assert_allclose([float(value) for _, value in shown], rows.observed, atol=0.01)


@pytest.mark.parametrize(("count", "says"), [(0, "nothing to score"), (1, "The model's RMSE is")])
def test_a_report_of_next_to_nothing_opens(count, says, training, opened):
    cases = training.held_out[:count].drop(columns=["raw", "running_bias", "q05", "q95"])
    with opened(render_report(cases, training.model, title="t")) as page:
        assert says in page.text_content("#verdict")


def test_the_report_of_ten_thousand_stations_stays_under_ten_megabytes(training):
    tables = simulate(10_000, 1, leads=0)
    sites, cases = tables.stations, training.held_out.sample(300_000, replace=True, random_state=0)
    cases = cases.assign(station=np.resize(sites.station, len(cases)))
    html = render_report(cases, training.model, title="t", tables=tables)
    assert sites.station.iloc[-1] in html
    assert len(html.encode()) < 10_000_000


@pytest.mark.parametrize(
    ("factor", "says"), [(2, "The graph helped"), (0.5, "The graph did harm"), (-1, "no proven effect")]
)
def test_the_verdict_says_whether_the_graph_helped(factor, says, training):
    cases = training.held_out.astype({"value": float, "observed": float}).round({"value": 0, "observed": 0})
    cases["no_edges"] = cases.observed + factor * (cases.value - cases.observed)
    assert says in verdict_on(cases, training.model.settings)[1]


def test_the_verdict_names_a_rival_that_wins_and_points_to_backtest(training):
    cases = training.held_out.assign(linear=(training.held_out.value + training.held_out.observed) / 2)
    standing, graph = verdict_on(cases, training.model.settings)
    assert "100.0% above that of the linear model" in standing
    assert "backtest" in graph


def test_the_input_that_explains_the_error_matters_most():
    tables = simulate(6, 200, leads=1, outages=0)
    cause, noise = np.random.default_rng(0).normal(size=(2, len(tables.forecasts)))
    truth = tables.forecasts[["station", "time"]].merge(tables.observations, how="left").temperature
    forecasts = tables.forecasts.assign(temperature=truth + cause, cause=cause, noise=noise)
    shares = importance(trained("correct", replace(tables, forecasts=forecasts)).model)
    assert shares.index[0] == "predictor (cause)"
    assert shares["predictor (noise)"] < 0.2 * shares["predictor (cause)"]
