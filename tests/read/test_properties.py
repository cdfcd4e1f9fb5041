"""Any table reads back equal from any form, and damage to it is never more than bad input."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError

IDS = ["00001", "1e3", "NA", "São Tomé", "Bad Berg am See", "a;b", "c,d", 'e "f"', "g|h"]
DAMAGES_PER_FORM = 30


def random_table(rng):
    """Sorted by its keys, with gaps in the values."""
    stations = sorted(rng.choice(IDS, rng.integers(1, 5), replace=False).tolist())
    times = pd.date_range("2024-01-13", periods=rng.integers(2, 9), freq=f"{rng.integers(1, 30)}h", unit="s")
    table = pd.MultiIndex.from_product([stations, times], names=["station", "time"]).to_frame(index=False)
    for name in ("t", "p"):
        values = rng.normal(0, 20, len(table)).round(rng.integers(3))
        table[name] = np.where((rng.random(len(table)) < 0.2) & (table.index > 0), np.nan, values)
    return table


def text(table, **options):
    return table.to_csv(index=False, **options).encode()


def fixed_width(table):
    rows = [list(table), ["-" * 20] * table.shape[1], *table.astype(str).fillna("").to_numpy()]
    return "".join(" ".join(cell.ljust(20) for cell in row) + "\n" for row in rows).encode()


def excel(table):
    table.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


def json(table, **options):
    return table.to_json(date_format="iso", **options).encode()


def netcdf(table, **options):
    table.set_index(["station", "time"]).to_xarray().to_netcdf("written.nc", engine="netcdf4", **options)
    return Path("written.nc").read_bytes()


FORMS = {
    "commas.csv": text,
    "semicolons.csv": partial(text, sep=";", decimal=","),
    "tabs.tsv": partial(text, sep="\t"),
    "bars.txt": partial(text, sep="|"),
    "spaces.txt": partial(text, sep=" ", na_rep="NA"),
    "fixed.txt": fixed_width,
    "book.xlsx": excel,
    "table.parquet": pd.DataFrame.to_parquet,
    "records.json": partial(json, orient="records"),
    "lines.jsonl": partial(json, orient="records", lines=True),
    "columns.json": json,
    "classic.nc": partial(netcdf, format="NETCDF3_CLASSIC"),
    "hdf.nc": netcdf,
}


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return "archive.zip", buffer.getvalue()


def tarred(name, content):
    member = tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:xz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return "archive.tar.xz", buffer.getvalue()


PACKINGS = {
    "plain": lambda name, content: (name, content),
    "no extension": lambda name, content: ("export", content),
    "gzip": lambda name, content: (f"{name}.gz", gzip.compress(content, mtime=0)),
    "bzip2": lambda name, content: (f"{name}.bz2", bz2.compress(content)),
    "xz": lambda name, content: (f"{name}.xz", lzma.compress(content)),
    "zip": zipped,
    "tar": tarred,
}


def damaged(content, rng):
    """Cut short, with a bit flipped, or with bytes put in."""
    at = rng.integers(len(content))
    flipped = bytes([content[at] ^ (1 << rng.integers(8))])
    ends = [b"", flipped + content[at + 1 :], rng.bytes(rng.integers(1, 5)) + content[at:]]
    return content[:at] + ends[rng.integers(len(ends))]


def generator(*words):
    return np.random.default_rng(list(" ".join(words).encode()))


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_back_equal(read, form, packing):
    table = random_table(generator(form, packing))
    path, content = PACKINGS[packing](form, FORMS[form](table))
    found = read(content, path=path).observations.sort_values(["station", "time"], ignore_index=True)
    with_values = partial(pd.DataFrame.dropna, subset=["t", "p"], how="all", ignore_index=True)
    pd.testing.assert_frame_equal(with_values(found), with_values(table), check_dtype=False)


@pytest.mark.parametrize(
    ("form", "packing"),
    [
        *((form, "plain") for form in FORMS if form != "hdf.nc"),
        *(("commas.csv", packing) for packing in PACKINGS if packing != "plain"),
    ],
)
def test_damaged_bytes_give_a_refusal_or_a_table(read, form, packing):
    rng = generator(form, packing)
    path, content = PACKINGS[packing](form, FORMS[form](random_table(rng)))
    for number in range(DAMAGES_PER_FORM):
        with suppress(InputError):
            read(damaged(content, rng), path=f"{number}{path}")


def test_netcdf_4_that_is_cut_short_is_refused(read):
    """Changed bytes are not tried, since some make the HDF5 library loop for ever as it opens the file."""
    rng = generator("hdf")
    content = netcdf(random_table(rng))
    for length in rng.integers(len(content), size=DAMAGES_PER_FORM):
        with pytest.raises(InputError, match=f"{length}.nc"):
            read(content[:length], path=f"{length}.nc")
