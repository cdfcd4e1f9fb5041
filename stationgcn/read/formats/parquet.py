"""Parquet files, of which only the row groups from a given time on need be read."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stationgcn.read.columns.layouts import LONGEST_LEAD
from stationgcn.read.columns.names import match_roles
from stationgcn.read.reading import Reading


def read_parquet(path: Path, reading: Reading, since: pd.Timestamp | None) -> pd.DataFrame:
    """All rows whose valid time is at or after `since`, and perhaps earlier ones."""
    filters = None
    if since is not None:
        schema = pq.read_schema(path)
        stamp = _stamp(schema, "time", reading)
        if stamp is None and (stamp := _stamp(schema, "issue_time", reading)) is not None:
            since -= LONGEST_LEAD if reading.source.lead is None else reading.source.lead
        if stamp is not None:
            filters = [(stamp.name, ">=", pa.scalar(since.floor("D").to_pydatetime()).cast(stamp.type))]
    table = pq.read_table(path, filters=filters, partitioning=None)
    return table.to_pandas(ignore_metadata=True, date_as_object=False, split_blocks=True, self_destruct=True)


def newest_stamp(path: Path, role: str, reading: Reading) -> pd.Timestamp | None:
    """The latest `time` or `issue_time` according to the file's statistics, if it has them."""
    with pq.ParquetFile(path) as file:
        if (stamp := _stamp(file.schema_arrow, role, reading)) is None:
            return None
        column = [file.schema.column(index).path for index in range(len(file.schema))].index(stamp.name)
        groups = [file.metadata.row_group(index).column(column) for index in range(file.num_row_groups)]
        latest = [
            group.statistics.max for group in groups if group.is_stats_set and group.statistics.has_min_max
        ]
    return pd.to_datetime(max(latest), utc=True).tz_localize(None) if latest else None


def _stamp(schema: pa.Schema, role: str, reading: Reading) -> pa.Field | None:
    """The column that holds the date of a time, if it is stored as one."""
    columns = match_roles(schema.names, reading).get(role)
    field = schema.field(columns[0]) if columns else None
    return field if field and (pa.types.is_timestamp(field.type) or pa.types.is_date(field.type)) else None
