"""What a library says of a damaged file, as a refusal."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from stationgcn.config.errors import InputError

# A file's own state causes these. A damaged offset or length makes a system call's argument invalid.
_LASTING_ERRNOS = (errno.EACCES, errno.EPERM, errno.EINVAL, errno.E2BIG, errno.EISDIR, errno.ENOTDIR)


@contextmanager
def refusing_damage(place: str) -> Iterator[None]:
    """Raise `InputError` for any fault but one of the disk or the network, which may pass."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # parsers meet damage with every kind of exception
        if isinstance(error, OSError) and (error.errno or 0) > 0 and error.errno not in _LASTING_ERRNOS:
            raise
        said = str(error).strip() or type(error).__name__
        said = re.sub(r"in line (\d+)", r"in row \1 below the header", said)
        mend = "save it again, or check its `format` and other options"
        raise InputError(f"{place}: cannot be read ({said}); {mend}") from error
