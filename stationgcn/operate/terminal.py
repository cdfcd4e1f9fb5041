"""Writing to the terminal."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # all control characters but the line feed
REDRAWS_PER_S = 4  # enough to look alive; each redraw takes time from the training


def number_format(usual_size: float, decimals: int) -> Callable[[float], str]:
    """So many decimals, or an exponent where they would show less than two digits of the usual value."""
    too_small = 0 < usual_size < 10 ** (1 - decimals)
    return ("{:.2e}" if too_small else f"{{:.{decimals}f}}").format


def say(*lines: str, file: TextIO | None = None) -> None:
    """Print plain text. Control characters, which a station's id could carry, are spelled out."""
    file = file or sys.stdout
    text = CONTROL.sub(_spelled_out, "\n".join(lines))
    encoding = file.encoding or "utf-8"
    printable = text.encode(encoding, "backslashreplace").decode(encoding)
    print(printable, file=file, flush=True)


def _spelled_out(control: re.Match[str]) -> str:
    return control[0].encode("unicode_escape").decode()


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal. It pulses until it is first told (done, planned)."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn(label, markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=REDRAWS_PER_S,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, planned: bar.update(task, completed=done, total=planned)
