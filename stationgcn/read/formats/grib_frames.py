"""Whether the sections of GRIB2 messages add up. ecCodes trusts their lengths, and crashes on wrong ones."""

import mmap
from pathlib import Path

START, END = b"GRIB", b"7777"
EDITION_AT = 7
INDICATOR_BYTES = 16  # section 0, whose second half is the length of the message
LENGTH_BYTES = 4  # begin each later section, and its number follows
# The sections that may follow each. After the data of section 7, a message may hold a further field.
_FOLLOWERS = {0: (1,), 1: (2, 3), 2: (3,), 3: (4,), 4: (5,), 5: (6,), 6: (7,), 7: (2, 3, 4)}
_DATA_SECTION = 7


def first_broken_message(path: Path) -> int | None:
    """Its offset. The search ends at a message of the first edition, which is left to ecCodes."""
    if not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = 0
        while (start := content.find(START, end)) >= 0:
            indicator = content[start : start + INDICATOR_BYTES]
            if len(indicator) < INDICATOR_BYTES:
                return start
            if indicator[EDITION_AT] == 1:
                return None
            end = start + int.from_bytes(indicator[EDITION_AT + 1 :])
            if end > len(content) or not _sections_add_up(content, start + INDICATOR_BYTES, end - len(END)):
                return start
    return None


def _sections_add_up(content: mmap.mmap, at: int, stop: int) -> bool:
    section = 0
    while at < stop:
        length, number = int.from_bytes(content[at : at + LENGTH_BYTES]), content[at + LENGTH_BYTES]
        if length <= LENGTH_BYTES or number not in _FOLLOWERS[section]:
            return False
        at, section = at + length, number
    return at == stop and section == _DATA_SECTION and content[stop : stop + len(END)] == END
