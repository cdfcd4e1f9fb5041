"""From a path, glob, folder, archive or URL to local files."""

import glob
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import urlopen

from stationgcn.config.errors import InputError
from stationgcn.read.columns.layouts import name_pattern

TEXT = (".csv", ".tsv", ".txt", ".dat", ".gz", ".bz2", ".xz")
EXCEL = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq", ".parq")
GRIB = (".grib", ".grb", ".grib1", ".grib2", ".grb2")
CUBES = (".nc", ".nc4", ".cdf", ".netcdf", ".zarr", *GRIB)
TIMEOUT_S = 60  # of silence from a server
_PASSING_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


@dataclass(frozen=True)
class File:
    path: Path
    label: str  # for messages
    fields: dict[str, str]  # what its name and its `key=value` folders say

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


def is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def label(path: str) -> str:
    """A source as messages name it. The query of a URL is left off, since it may hold a key."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", path) if is_url(path) else path


@contextmanager
def locate(path: str, folder: Path, other_paths: tuple[str, ...] = ()) -> Iterator[list[File]]:
    """The files of a source, sorted by name. Downloads and unpacked archives last as long as the block."""
    with TemporaryDirectory(prefix="stationgcn-") as scratch:
        found = [_download(path, Path(scratch))] if is_url(path) else _matches(path, folder)
        files = [file for n, match in enumerate(found) for file in _expand(match, Path(scratch, str(n)))]
        others = {folder / other for other in other_paths} - {folder / path}
        if not (files := [file for file in files if file.path not in others]):
            raise InputError(f"{label(path)}: no such file of data; paths start from {folder}")
        yield files


def _matches(path: str, folder: Path) -> list[File]:
    template = Path(path).expanduser()
    if (folder / template).exists():
        return [File(folder / template, path, {})]
    pattern, files = name_pattern(template.as_posix()), []
    with_wildcards = re.sub(r"\{\w+\}", "*", str(template))
    for name in sorted(glob.glob(with_wildcards, root_dir=folder, recursive=True)):  # noqa: PTH207
        match = pattern.fullmatch(Path(name).as_posix())
        fields = _partitions(Path(name)) | (match.groupdict() if match else {})
        files.append(File(folder / name, name, fields))
    return files


def _expand(file: File, scratch: Path) -> Iterator[File]:
    """The file itself, or the data files in a folder or a zip archive."""
    folder = file.path
    if file.suffix == ".zip":
        try:
            with zipfile.ZipFile(file.path) as archive:
                archive.extractall(folder := scratch)
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InputError(f"{file.label}: {error}; save the archive again, or unpack it") from None
    if not folder.is_dir() or file.suffix == ".zarr":
        yield file
        return
    for index, inner in enumerate(sorted(folder.iterdir())):
        data = inner.is_dir() or inner.suffix.lower() in (*TEXT, *EXCEL, *PARQUET, *CUBES, ".zip")
        if data and not inner.name.lower().startswith((".", "_", "~$", "readme")):
            fields = file.fields | _partitions(Path(inner.name, "file"))
            yield from _expand(File(inner, f"{file.label}/{inner.name}", fields), scratch / f".{index}")


def _partitions(path: Path) -> dict[str, str]:
    """The columns that a partitioned table keeps in its folders' names."""
    pairs = [part.partition("=") for part in path.parent.parts if "=" in part]
    return {key: unquote(value) for key, _, value in pairs}


def _download(url: str, scratch: Path) -> File:
    """Raises `OSError` for faults that may pass, and `InputError` for an address that is wrong."""
    try:
        path = scratch / f"download{''.join(Path(urlsplit(url).path).suffixes[-2:])}"
        with urlopen(url, timeout=TIMEOUT_S) as response, path.open("wb") as local:
            shutil.copyfileobj(response, local)
            if response.length:
                raise ConnectionError("the download was cut short")
    except (OSError, HTTPException) as error:
        if isinstance(error, HTTPError) and _is_lasting(error.code):
            raise InputError(f"{label(url)}: {error}; check the address") from None
        raise OSError(f"{label(url)}: {error}") from error
    except ValueError as error:
        raise InputError(f"{label(url)}: {error}; check the address") from None
    return File(path, label(url), {})


def _is_lasting(status: int) -> bool:
    """Whether asking the server again would give the same error."""
    return status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _PASSING_CLIENT_ERRORS
