import pytest

from stationgcn.config.project import Project
from stationgcn.read.sources import read_tables


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Build a project in an empty working folder. Its target is `t`."""
    monkeypatch.chdir(tmp_path)

    def build(**keys):
        return Project.parse({"name": "test", "task": "fill", "target": "t", "observations": "o.csv"} | keys)

    return build


@pytest.fixture
def read(project, tmp_path):
    """Read `content` as the file of one table, with options."""

    def run(content=None, *, table="observations", path="file.csv", **options):
        (tmp_path / "o.csv").write_text("station,time,t\nA,2024-01-13,1\n")
        if content is not None:
            (tmp_path / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tables(project(**{table: {"path": path, **options}}))

    return run
