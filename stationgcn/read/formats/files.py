"""From a path, glob, folder, archive or URL to local files. An archive is read as a folder."""

import glob
import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp
from urllib.parse import unquote

from stationgcn.config.errors import InputError
from stationgcn.read.columns.layouts import name_pattern
from stationgcn.read.formats.damage import refusing_damage
from stationgcn.read.formats.kinds import COMPRESSED_SUFFIXES, archive_kind, format_by_name, format_of
from stationgcn.read.formats.urls import download, is_url, label, split_members
from stationgcn.read.reading import listed

__all__ = ["File", "is_url", "label", "locate"]

DEEPEST_NESTING = 32  # of folders and archives; one that holds itself would never end
_NEVER_DATA = (".", "_", "~$", "readme")  # how the names of such members start
_UNFINISHED = (".tmp", ".part")  # how downloads in progress end


@dataclass(frozen=True)
class File:
    path: Path
    label: str  # for messages
    fields: dict[str, str]  # what its name and its `key=value` folders say
    member: str = ""  # such as `/a/b.csv`, within a folder or an archive that the source names as a whole


@contextmanager
def locate(path: str, folder: Path, other_paths: tuple[str, ...] = ()) -> Iterator[list[File]]:
    """The files of a source, sorted by name. Downloads and unpacked archives last as long as the block.

    If the block refuses one member of a folder or an archive, the message gains a way to leave it out.
    """
    others = {folder / other for other in other_paths} - {folder / path}
    with TemporaryDirectory(prefix="stationgcn-") as name:
        scratch = Path(name)
        files = []
        for match in _fetched(path, scratch) if is_url(path) else _matches(path, folder, scratch):
            contents = [file for file in _contents(match, scratch) if folder / file.label not in others]
            files += _data_among(contents)
        if not files:
            raise InputError(f"{label(path)}: no such file of data; {_where_to_look(folder, scratch)}")
        try:
            yield files
        except InputError as error:
            if mend := _way_to_leave_out(str(error), files, path):
                error.args = (f"{error}. {mend}",)
            raise


def _fetched(url: str, scratch: Path) -> list[File]:
    address, members = split_members(url)
    file = File(download(address, scratch), label(address), {})
    return _members(file, members, scratch) if members else [file]


def _matches(path: str, folder: Path, scratch: Path) -> list[File]:
    """What a path names on the disk or, failing that, in the archives that a part of it names."""
    template = Path(path).expanduser()
    if (folder / template).exists():
        return [File(folder / template, path, {})]
    if files := _glob(template, folder):
        return files
    for outer in template.parents[:-1]:
        # `a.zip/**` gives `a.zip/`, as if it were a folder
        found = [file for file in _glob(outer, folder) if not file.label.endswith(os.sep)]
        if archives := [file for file in found if file.path.is_file()]:
            inner = template.relative_to(outer).as_posix()
            return [member for archive in archives for member in _members(archive, inner, scratch)]
    return []


def _glob(template: Path, folder: Path) -> list[File]:
    if (folder / template).exists():
        return [File(folder / template, template.as_posix(), {})]
    pattern, files = name_pattern(template.as_posix()), []
    with_wildcards = re.sub(r"\{\w+\}", "*", str(template))
    for name in sorted(glob.glob(with_wildcards, root_dir=folder, recursive=True)):  # noqa: PTH207
        match = pattern.fullmatch(Path(name).as_posix())
        fields = _partitions(Path(name)) | (match.groupdict() if match else {})
        files.append(File(folder / name, name, fields))
    return files


def _members(archive: File, pattern: str, scratch: Path) -> list[File]:
    folder = _as_folder(archive, scratch)
    return [
        File(file.path, f"{archive.label}/{file.label}", archive.fields | file.fields)
        for file in (_matches(pattern, folder, scratch) if folder else [])
    ]


def _as_folder(file: File, scratch: Path) -> Path | None:
    """A folder itself, or an archive unpacked; `None` for any other file."""
    if file.path.is_dir():
        return file.path
    with refusing_damage(file.label):
        if not file.path.is_file() or (kind := archive_kind(file.path)) is None:
            return None
        folder = Path(mkdtemp(dir=scratch))
        if kind == "zip":
            with zipfile.ZipFile(file.path) as zipped:
                zipped.extractall(folder)
        else:
            with tarfile.open(file.path) as tarred:
                tarred.extractall(folder, [member for member in tarred if member.isfile()], filter="data")
    return folder


def _contents(file: File, scratch: Path) -> Iterator[File]:
    """The file itself, or all that a folder or an archive holds. A Zarr store is one file."""
    may_open = not file.member or file.path.is_dir() or file.path.suffix.lower() == ".zip"
    folder = _as_folder(file, scratch) if may_open else None
    if folder is None or format_of(folder) == "zarr":
        yield replace(file, path=folder) if folder else file
        return
    if file.member.count("/") > DEEPEST_NESTING:
        raise InputError(f"{file.label}: nested too deeply; name the files in `path`")
    for inner in sorted(folder.iterdir()):
        if not inner.name.lower().startswith(_NEVER_DATA):
            fields = file.fields | _partitions(Path(inner.name, "file"))
            member = f"{file.member}/{inner.name}"
            yield from _contents(File(inner, f"{file.label}/{inner.name}", fields, member), scratch)


def _data_among(files: list[File]) -> list[File]:
    """The files in a known format. JSON beside other data is taken to describe them."""
    forms = [_member_format(file.path) if file.member else "named" for file in files]
    others = [file for file, form in zip(files, forms, strict=True) if form not in (None, "json")]
    return others or [file for file, form in zip(files, forms, strict=True) if form]


def _member_format(path: Path) -> str | None:
    """The name must tell it, so that drafts and backups stay out. Only GRIB often has no extension."""
    if named := format_by_name(path):
        return named
    if path.suffix.lower() in COMPRESSED_SUFFIXES:
        return "compressed"
    form = format_of(path) if path.exists() else None
    return form if form in ("grib", "zarr") and path.suffix.lower() not in _UNFINISHED else None


def _partitions(path: Path) -> dict[str, str]:
    """The columns that a partitioned table keeps in its folders' names."""
    pairs = [part.partition("=") for part in path.parent.parts if "=" in part]
    return {key: unquote(value) for key, _, value in pairs}


def _where_to_look(folder: Path, scratch: Path) -> str:
    """The members of the archives that were unpacked, if any were."""
    members = {
        inner.relative_to(archive).as_posix()
        for archive in scratch.iterdir()
        for inner in archive.rglob("*")
        if inner.is_file()
    }
    if members:
        return f"after the archive's name, give members among {listed(sorted(members))}"
    return f"paths start from {folder}"


def _way_to_leave_out(message: str, files: list[File], path: str) -> str | None:
    """A path that names the largest member and its like, but not the member that a message refuses."""
    members = [file for file in files if file.member]
    refused = next((file for file in members if re.match(rf"{re.escape(file.label)}[:, ]", message)), None)
    rest = [file for file in members if file is not refused]
    if refused is None or not rest:
        return None
    largest = PurePosixPath(max(rest, key=lambda file: file.path.stat().st_size).member)
    with_any_number = re.sub(r"\d[\d_-]*|(?<!\d)$", "*", str(largest.with_suffix("")))
    for pattern in (f"{largest.parent / '*'}{largest.suffix}", f"{with_any_number}{largest.suffix}"):
        if not fnmatchcase(refused.member, pattern):
            query = ", then the query" if is_url(path) and "?" in path else ""
            example = f"`path: {label(path).rstrip('/')}{pattern}`{query}"
            return f"If that file holds no data, name those that do, as in {example}"
    return None
