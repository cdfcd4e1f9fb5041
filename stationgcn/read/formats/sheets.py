"""Excel workbooks."""

import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

from stationgcn.read.columns.cells import as_text
from stationgcn.read.formats.headers import TOP_LINES, find_header
from stationgcn.read.reading import Reading, listed


def read_excel(path: Path, reading: Reading) -> tuple[pd.DataFrame, Reading]:
    """The sheet that the source names, or else the first."""
    with (
        warnings.catch_warnings(action="ignore"),
        path.open("rb") as file,
        pd.ExcelFile(file, engine="openpyxl") as book,
    ):
        sheet = reading.source.sheet or book.sheet_names[0]
        if len(book.sheet_names) > 1:
            reading.note(f"of {len(book.sheet_names)} sheets, {sheet!r} was read")
            reading = replace(
                reading, place=f"{reading.place} (`sheet: {sheet}` of {listed(book.sheet_names)})"
            )
        cells = book.parse(sheet, header=None, dtype=object, keep_default_na=False, na_values=[""])
    if cells.empty:
        return pd.DataFrame(), reading
    top = cells.head(TOP_LINES + (reading.source.header or 0)).fillna("").map(as_text)
    names, start = find_header(top.to_numpy().tolist(), reading)
    return cells.iloc[start:].set_axis(names, axis=1), replace(reading, first_line=1)
