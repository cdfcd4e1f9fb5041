"""Forecasts as they were issued: Parquet files that only ever gain rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

import pandas as pd
from filelock import FileLock

from stationgcn.config.errors import InputError
from stationgcn.config.project import Project
from stationgcn.model.atomic import atomic_write
from stationgcn.tasks.registry import task_of

FORMAT_VERSION = 1
LATE_INPUT = pd.Timedelta(days=1)  # how far behind the last catch-up the next one looks again
FILE_PERIODS = {"issue_time": "D", "time": "M"}  # by clock; a whole record has many days of few rows


@dataclass(frozen=True)
class Archive:
    """One file per day of issue. `fill` has no issue times, and one file per month of its values' times."""

    folder: Path
    clock: str  # the column that dates a row

    @classmethod
    def of(cls, project: Project) -> Self:
        quantity = f"{project.task}-{quote(project.target, safe='')}"
        return cls(project.folder / "issued" / project.name / quantity, task_of(project).clock)

    def add(self, rows: pd.DataFrame, *, trained_until: pd.Timestamp) -> int:
        """Keep the predictions that are not kept yet, and count them. Measurements are left out."""
        rows = rows[rows["status"] != "observed"].assign(
            trained_until=trained_until.as_unit("us"), written_at=pd.Timestamp.now("UTC").tz_localize(None)
        )
        keys, added = [key for key in ("station", "issue_time", "time") if key in rows], 0
        with FileLock(self.folder / ".lock"):
            for period, new in rows.groupby(rows[self.clock].dt.to_period(self._period)):
                file = self.folder / f"{period}.parquet"
                kept = _read(file) if file.exists() else new.iloc[:0]
                new = new[~pd.MultiIndex.from_frame(new[keys]).isin(pd.MultiIndex.from_frame(kept[keys]))]
                if len(new):
                    both = pd.concat([kept, new], ignore_index=True)
                    both.attrs = {"format_version": FORMAT_VERSION}
                    with atomic_write(file) as draft:
                        both.to_parquet(draft, index=False)
                    added += len(new)
        return added

    def read(self, since: pd.Timestamp) -> pd.DataFrame:
        """The rows dated `since` or later, which must not lie after the last."""
        files = [file for file in self._files() if file.stem >= str(since.to_period(self._period))]
        rows = pd.concat(map(_read, files), ignore_index=True)
        return rows[rows[self.clock] >= since].reset_index(drop=True)

    def span(self) -> tuple[pd.Timestamp, pd.Timestamp] | None:
        """The first and the last date of a row."""
        files = self._files()
        return (_read(files[0])[self.clock].min(), _read(files[-1])[self.clock].max()) if files else None

    def resume_from(self) -> pd.Timestamp | None:
        """Where a scheduled run starts, so as to miss no issue and replay none from before the first."""
        if (span := self.span()) is None:
            return None
        mark = self.folder / ".caught-up"
        reached = min(pd.Timestamp(mark.read_text()), span[1]) if mark.exists() else span[1]
        return max(reached - LATE_INPUT, span[0])

    def mark_caught_up(self, until: pd.Timestamp) -> None:
        """The last row cannot tell this: a `predict` by hand skips to the latest issue."""
        with FileLock(self.folder / ".lock"), atomic_write(self.folder / ".caught-up") as draft:
            draft.write_text(until.isoformat())

    @property
    def _period(self) -> str:
        return FILE_PERIODS[self.clock]

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.parquet"))


def _read(file: Path) -> pd.DataFrame:
    try:
        rows = pd.read_parquet(file)
    except (ValueError, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault; Arrow gives a damaged page no number
            raise
        raise InputError(f"{file}: damaged ({error}); restore it, or move it away") from None
    if (found := rows.attrs.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{file}: has format {found}, and this stationgcn reads {FORMAT_VERSION}; upgrade it"
        )
    return rows
