"""Where one table comes from, and how to read it."""

from typing import Any

from pydantic import model_validator

from stationgcn.schema import Duration, Section


class Source(Section):
    path: str
    delay: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value
