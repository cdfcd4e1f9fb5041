from datetime import timedelta

import pytest

from stationgcn import InputError
from stationgcn.config.project import load_project

MINIMAL = "name: a\ntask: correct\ntarget: t\nobservations: seen.csv\nforecasts: runs.csv\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "stationgcn.yml").write_text(MINIMAL)
    return tmp_path / "stationgcn.yml"


def test_overrides_reach_into_sections_and_bare_paths(file):
    project = load_project(
        file, ["graph.threshold_km=30", "observations.delay=90min", "schedule.train=*/5 * * * *"]
    )
    assert project.settings.graph.threshold_km == 30
    assert (project.observations[0].path, project.settings.delay) == ("seen.csv", timedelta(minutes=90))
    assert project.schedule.train == "*/5 * * * *"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("graph.treshold_km=3", "graph: unknown key 'treshold_km'; did you mean 'threshold_km'"),
        ("window=7", "window: 7 is not a duration"),
        ("task=forecast", "needs the key `horizon`"),
        ("forecasts=", "needs the key `forecasts`"),
        ("quantiles=[5, 95]", "quantiles.0"),
        ("variables.t={min: 3, max: 1}", "min must be below max"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_by_name(file, override, message):
    with pytest.raises(InputError, match=message):
        load_project(file, [override])
