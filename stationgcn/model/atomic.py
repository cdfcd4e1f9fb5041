"""Writing a file or folder so that no reader, and no later run, ever finds half of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a draft path to write to. It takes the place of `path` if the block ends without an error.

    The draft lies in a hidden folder beside `path`, since renaming is atomic only within one file system.
    It has no suffix, so that a search for `*.parquet` never finds what a killed run left.
    """
    path = Path(path)
    with TemporaryDirectory(prefix=".stationgcn-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        yield draft
        draft.replace(path)
