"""What kind of file a path holds, by its leading bytes or else by its name."""

import bz2
import gzip
import lzma
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stationgcn.config.source import Format

HEAD_BYTES = 256  # enough for the heading of a WMO bulletin before its GRIB message

SUFFIXES: dict[Format, tuple[str, ...]] = {
    "text": (".csv", ".tsv", ".txt", ".dat"),
    "excel": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq", ".parq"),
    "netcdf": (".nc", ".nc4", ".cdf", ".netcdf"),
    "zarr": (".zarr",),
    "grib": (".grib", ".grb", ".grib1", ".grib2", ".grb2"),
    "json": (".json", ".jsonl", ".ndjson", ".geojson"),
}
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")

_ZIP = b"PK\x03\x04"
# Each is long enough that no header of a table starts like it, as `PAR1,PAR2` or `[Station]` would.
_SIGNATURES: dict[Format, re.Pattern[bytes]] = {
    "excel": re.compile(_ZIP),
    "parquet": re.compile(rb"PAR1\x15"),
    "netcdf": re.compile(rb"CDF[\x01\x02\x05]|\x89HDF"),
    "grib": re.compile(rb".*GRIB...[\x01\x02]", re.DOTALL),
    "json": re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{])'),
}
_DECOMPRESSORS: dict[re.Pattern[bytes], Callable] = {
    re.compile(rb"\x1f\x8b"): gzip.open,
    re.compile(rb"BZh\d(1AY&SY|\x17rE8P)"): bz2.open,
    re.compile(rb"\xfd7zXZ"): lzma.open,
}
_ZARR_METADATA = ("zarr.json", ".zgroup")
_WORKBOOK_PART = "[Content_Types].xml"


def format_of(path: Path) -> Format | None:
    """The format of a file that is not compressed, or of a folder; `None` if nothing tells it."""
    if path.is_dir():
        is_store = any((path / name).is_file() for name in _ZARR_METADATA)
        return "zarr" if is_store or format_by_name(path) == "zarr" else None
    head = _head(path)
    for form, signature in _SIGNATURES.items():
        if signature.match(head):
            return form
    return format_by_name(path)


def format_by_name(path: Path) -> Format | None:
    suffix = _without_compression(path).suffix.lower()
    return next((form for form, suffixes in SUFFIXES.items() if suffix in suffixes), None)


def archive_kind(path: Path) -> str | None:
    """`zip` or `tar`, if the file is an archive. A workbook is a zip file, but no archive."""
    named = format_by_name(path)
    if path.suffix.lower() == ".zip":
        return "zip"
    if named != "excel" and _head(path).startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            return None if _WORKBOOK_PART in archive.namelist() else "zip"
    return "tar" if named is None and tarfile.is_tarfile(path) else None


@contextmanager
def uncompressed(path: Path) -> Iterator[Path]:
    """The file itself or, if it is compressed, a plain copy that lasts as long as the block."""
    head = b"" if path.is_dir() else _head(path)
    decompress = next((opener for signature, opener in _DECOMPRESSORS.items() if signature.match(head)), None)
    if decompress is None:
        yield path
        return
    with TemporaryDirectory(prefix="stationgcn-") as scratch:
        copy = Path(scratch, _without_compression(path).name)
        with decompress(path) as packed, copy.open("wb") as plain:
            shutil.copyfileobj(packed, plain)
        yield copy


def _without_compression(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)
