"""JSON: records, lines of records, columns or GeoJSON features, at the top or under a key."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from stationgcn.read.columns.names import COORDINATES, USUAL, plain
from stationgcn.read.reading import Reading, listed

_POINT = ("longitude", "latitude", "elevation")  # in GeoJSON's order
# Beside a table, keys of these names hold for all of its rows. Others, such as `count`, describe the reply.
_INHERITED = {name for role in ("station", "issue_time", *COORDINATES) for name in USUAL[role].split()}
_INHERITED -= {"id", "name"}


def read_json(path: Path, reading: Reading) -> pd.DataFrame:
    """The file's one table, or the one that `sheet` names. Rows count from 1, and text stays text."""
    content = path.read_bytes()
    text = content.decode(reading.source.encoding or json.detect_encoding(content)).lstrip("\ufeff")
    if not text.strip():
        return pd.DataFrame()
    document = _parse(text)
    tables = _tables(document, reading)
    key = reading.source.sheet
    if not tables and _is_list_of(list, document):
        raise reading.error("its rows are lists with no header; list the columns in order under `names`")
    if not tables:
        table = _from_records([document] if isinstance(document, dict) else [])
    elif key in tables:
        table = tables[key]
    elif key is None and len(tables) == 1:
        (table,) = tables.values()
    else:
        largest = max(tables, key=lambda name: tables[name].size)
        mend = f"choose one, as in `sheet: {largest}`" if largest else "leave `sheet` out"
        raise reading.error(f"holds tables under {listed(name or 'no key' for name in tables)}; {mend}")
    for name in table.columns[table.dtypes == "object"]:
        table[name] = table[name].map(lambda cell: str(cell) if _is_nested(cell) else cell)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    # Each line is a record. The line ends stay, so that an error names the right one.
    lines = text.rstrip().split("\n")
    return json.loads("[" + "\n".join(f"{line}," if line.strip() else "" for line in lines)[:-1] + "]")


def _tables(node: Any, reading: Reading) -> dict[str, pd.DataFrame]:
    """Every table in a part of the document, by the keys that lead to it, joined by points."""
    if (table := _as_table(node, reading)) is not None:
        return {"": table}
    if not isinstance(node, dict):
        return {}
    inherited = {key: cell for key, cell in node.items() if plain(key) in _INHERITED and not _is_nested(cell)}
    return {
        f"{key}.{inner}".rstrip("."): table.assign(**{k: v for k, v in inherited.items() if k not in table})
        for key, child in node.items()
        for inner, table in _tables(child, reading).items()
    }


def _as_table(node: Any, reading: Reading) -> pd.DataFrame | None:
    if _is_list_of(dict, node):
        return _from_records(node)
    if _is_list_of(list, node) and reading.source.names:
        return pd.DataFrame(node, columns=list(reading.source.names))
    if not isinstance(node, dict):
        return None
    if node.get("type") == "Feature":
        return _from_records([node])
    if _is_list_of(str, node.get("columns")) and _is_list_of(list, node.get("data")):
        return pd.DataFrame(node["data"], columns=node["columns"])
    parts = [part for part in node.values() if _is_nested(part)]
    if len(parts) > 1 and all(map(_is_column, parts)) and len(set(map(len, parts))) == 1:
        return pd.DataFrame(
            {key: cells for key, cells in node.items() if _is_nested(cells) or plain(key) in _INHERITED}
        )
    return None


def _is_column(part: list | dict) -> bool:
    """A list of cells, or cells by the number of their row, as pandas writes them."""
    if isinstance(part, dict):
        return all(key.isdigit() for key in part) and _is_column(list(part.values()))
    return not any(map(_is_nested, part))


def _from_records(records: list[dict]) -> pd.DataFrame:
    """A key within a key gives a column such as `wind.speed`."""
    return pd.json_normalize([_feature(one) if one.get("type") == "Feature" else one for one in records])


def _feature(feature: dict) -> dict:
    """The id, the point and the properties of a GeoJSON feature, as one record."""
    geometry = feature.get("geometry") or {}
    point = geometry["coordinates"] if geometry.get("type") == "Point" else ()
    id_ = {"id": feature["id"]} if "id" in feature else {}
    return id_ | dict(zip(_POINT, point, strict=False)) | (feature.get("properties") or {})


def _is_list_of(kind: type, node: Any) -> bool:
    return isinstance(node, list) and bool(node) and all(isinstance(item, kind) for item in node)


def _is_nested(node: Any) -> bool:
    return isinstance(node, list | dict)
