"""From a table in any layout to ours: one row per key, one column per variable."""

import re

import numpy as np
import pandas as pd

from stationgcn.read.columns.cells import is_spelled_as, parse_ids, parse_numbers
from stationgcn.read.columns.companions import is_companion, masked_by_flags, with_stated_units
from stationgcn.read.columns.names import (
    COORDINATES,
    KEYS,
    USUAL,
    VALID_TIMES,
    absent,
    find,
    fits,
    match_roles,
    plain,
    require,
)
from stationgcn.read.columns.rows import Rows
from stationgcn.read.columns.times import parse_leads, parse_times
from stationgcn.read.reading import Reading, listed

LONGEST_LEAD = np.timedelta64(400, "D")  # a longer one is taken for a wrong date
_ROW_NUMBERS = re.compile(r"column \d+|Unnamed: \d+|index|__index_level_\d+__")


def arrange(raw: pd.DataFrame, reading: Reading) -> Rows:
    """Keys, coordinates and variables under our names and types. Rows keep their labels; keys may repeat."""
    source = reading.source
    raw = _with_distinct_headers(raw)
    roles = _roles(list(raw.columns), reading)
    raw = _select(raw, reading)
    keys = _keys(raw, roles, reading)
    whole = np.logical_and.reduce([pd.notna(key) for key in keys.values()] + [np.ones(len(raw), bool)])
    if not whole.all():
        reading.count("rows left out for lack of a station or a time", raw[~whole].notna().any(axis=1).sum())
        raw, keys = raw[whole], {name: key[whole] for name, key in keys.items()}
    if "member" in roles and reading.table == "forecasts":
        keys["member"] = parse_ids(raw[roles["member"][0]]).add_categories("").fillna("")
    used = {column for columns in roles.values() for column in columns}
    others = [header for header in raw if header not in used]
    labels = raw[[] if source.wide else others]
    if source.wide or "variable" in roles:
        raw, keys = _unstack(*_stack(raw, keys, roles, others, reading), reading)
        others, labels = [header for header in raw if header not in used], labels.loc[raw.index]

    coordinates = {role: roles[role][0] for role in COORDINATES if role in roles and roles[role][0] in raw}
    chosen = _variables(others, roles, reading)
    numbers = _numbers(raw, coordinates | chosen, reading)
    chosen = {name: header for name, header in chosen.items() if name in numbers}
    stated = {}
    for name in chosen:
        values = masked_by_flags(numbers[name], raw, name, chosen, reading)
        numbers[name], stated[name] = with_stated_units(values, raw, name, chosen, reading)
    named = [header for name, header in chosen.items() if name in (*reading.wanted, *source.columns)]
    frame = pd.DataFrame(keys | numbers, raw.index, copy=False)
    return Rows(frame, stated, labels.drop(columns=named, errors="ignore"), reading)


def _with_distinct_headers(raw: pd.DataFrame) -> pd.DataFrame:
    """A name that comes again gets its count, as in `unit #2`."""
    if raw.columns.is_unique:
        return raw
    headers = raw.columns.to_series()
    counts = headers.groupby(level=0).cumcount() + 1
    return raw.set_axis([f"{h} #{n}" if n > 1 else h for h, n in zip(headers, counts, strict=True)], axis=1)


def _roles(headers: list[str], reading: Reading) -> dict[str, list[str]]:
    roles = match_roles(headers, reading)
    for role, columns in roles.items():
        _refuse_if_repeated(columns, headers, reading)
        guessed = columns != [role] and role not in reading.source.columns
        unused = role == "time" and reading.table == "stations"
        if guessed and not unused:
            reading.note(f"{' + '.join(columns)} was read as {role}")
    reading.roles.update(roles)
    return roles


def _refuse_if_repeated(columns: list[str], headers: list[str], reading: Reading) -> None:
    named = {name for names in reading.source.columns.values() for name in names}
    for column in columns:
        if f"{column} #2" in headers and not {column, f"{column} #2"} & named:
            mend = f"name the first or the second under `columns`, as {column!r} or '{column} #2'"
            raise reading.error(f"two columns are named {column!r}; {mend}, or give the right `header` line")


def _numbers(raw: pd.DataFrame, headers: dict[str, str], reading: Reading) -> dict[str, np.ndarray]:
    """Those of the columns that hold numbers, by our names."""
    needed = {*COORDINATES, *reading.wanted, *reading.source.columns}
    _refuse_if_repeated([headers[name] for name in headers if name in needed], list(raw.columns), reading)
    numbers = {
        name: parse_numbers(raw[header], reading, name=name, needed=name in needed)
        for name, header in headers.items()
    }
    if words := [name for name, values in numbers.items() if values is None]:
        reading.note(f"columns left out because they do not hold numbers: {listed(words)}")
    return {name: values for name, values in numbers.items() if values is not None}


def name_pattern(template: str) -> re.Pattern[str]:
    """A glob with `{fields}` as a regular expression with named groups."""
    wild = {"**/": "(?:.*/)?", "*": "[^/]*?", "?": "[^/]"}
    parts, seen = [], set()
    for part in re.split(r"(\{\w+\}|\*\*/|[*?])", template):
        if re.fullmatch(r"\{[^\W\d]\w*\}", part):
            parts.append(f"(?P={part[1:-1]})" if part in seen else f"(?P<{part[1:-1]}>[^/]+?)")
            seen.add(part)
        else:
            parts.append(wild.get(part) or re.escape(part))
    return re.compile("".join(parts))


def _select(raw: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    for name, allowed in reading.source.where.items():
        chosen = is_spelled_as(raw[require(name, list(raw.columns), reading, "where")], allowed)
        reading.count(f"rows left out by `where: {name}`", (~chosen).sum())
        raw = raw[chosen]
    return raw


def _keys(raw: pd.DataFrame, roles: dict[str, list[str]], reading: Reading) -> dict:
    """The station and the times of each row; missing where the row has none."""
    source, headers = reading.source, list(raw.columns)
    keys: dict = {}
    if "station" in roles:
        keys["station"] = parse_ids(
            *(raw[column] for column in roles["station"]), unquote=bool(reading.first_line)
        )
    elif source.station:
        keys["station"] = pd.array([source.station], dtype="str").repeat(len(raw))
    elif not source.wide:
        raise absent("station", headers, reading)
    if reading.table == "stations":
        return keys
    if not keys or (named := pd.notna(keys["station"])).all():
        return keys | _times(raw, roles, reading)
    for name, times in _times(raw[named], roles, reading).items():  # a row of totals has words for a time
        keys[name] = np.full(len(raw), np.datetime64("NaT", "s"))
        keys[name][named] = times
    return keys


def _times(raw: pd.DataFrame, roles: dict[str, list[str]], reading: Reading) -> dict[str, np.ndarray]:
    source, needed = reading.source, KEYS[reading.table][1:]

    def parsed(role: str) -> np.ndarray:
        series = [
            raw[name] for key in ("station", "member", "variable", "lead") for name in roles.get(key, [])
        ]
        series += [raw[name] for name in roles.get("issue_time", []) if role == "time"]
        return parse_times([raw[name] for name in roles[role]], series, reading)

    has_lead = source.lead is not None or "lead" in roles
    alone = "time" in roles and "issue_time" not in roles and "time" not in source.columns
    if has_lead and alone and plain(name := roles["time"][0]) not in VALID_TIMES.split():
        mend = f"give `columns: {{issue_time: {name}}}` or `columns: {{time: {name}}}`"
        raise reading.error(f"{name} could be the issue time or the valid time; {mend}")
    times = {role: parsed(role) for role in needed if role in roles}
    if len(times) == len(needed):
        if source.lead is not None:
            raise reading.error("`lead` stands in for one of `issue_time` and `time`, but none is lacking")
    elif has_lead and ("time" in roles or "issue_time" in roles):
        fixed = source.lead is not None
        lead = np.timedelta64(source.lead, "s") if fixed else parse_leads(raw[roles["lead"][0]], reading)
        if "time" in roles:
            times["issue_time"] = times["time"] - lead
        else:
            times["time"] = (times["issue_time"] if times else parsed("issue_time")) + lead
    else:
        raise absent("issue_time" if "time" in roles else "time", list(raw.columns), reading)
    if "issue_time" in times:
        lead, valid = times["time"] - times["issue_time"], pd.Series(times["time"], raw.index, name="time")
        mend = "check that the two columns are not swapped, and their `timezone`"
        reading.refuse(valid, lead < np.timedelta64(0, "s"), f"is before its issue_time; {mend}")
        reading.refuse(valid, lead > LONGEST_LEAD, f"is over {LONGEST_LEAD} after its issue_time; mend it")
    return {name: times[name] for name in needed}


def _stack(
    raw: pd.DataFrame, keys: dict, roles: dict[str, list[str]], others: list[str], reading: Reading
) -> tuple[pd.DataFrame, list[str]]:
    """A row per key and variable, with its `value` and any coordinates; and the names of the keys."""
    if template := reading.source.wide:
        pattern = name_pattern(template if "{station}" in template else "{station}")
        matches = {name: pattern.fullmatch(name.replace("/", "\0")) for name in others}
        parts = []
        for header, match in matches.items():
            if match and not _ROW_NUMBERS.fullmatch(header):
                fields = {name: text.replace("\0", "/") for name, text in match.groupdict().items()}
                variable = fields.get("variable", "value" if "{station}" in template else template)
                cells = {"station": fields["station"], "variable": variable, "value": raw[header].array}
                parts.append(pd.DataFrame(keys | cells, raw.index)[raw[header].notna().to_numpy()])
        if not parts:
            raise reading.error(f"no column fits `wide: {template}`; there are {listed(raw.columns)}")
        return pd.concat(parts), list(dict.fromkeys(["station", *keys]))
    variable = parse_ids(raw[roles["variable"][0]]).astype("str")
    carried = {roles[role][0]: raw[roles[role][0]].array for role in COORDINATES if role in roles}
    cells = {"variable": variable, "value": raw[roles["value"][0]].array}
    flags = {column for columns in reading.source.mask.values() for column in columns}
    for header in others:  # what is said of a value goes with it, into a column of its variable's
        if is_companion(header) or find(header, flags):
            cells[header] = raw[header].array
    return pd.DataFrame(keys | carried | cells, raw.index)[pd.notna(variable)], list(keys)


def _unstack(long: pd.DataFrame, keys: list[str], reading: Reading) -> tuple[pd.DataFrame, dict]:
    """A column per variable. Values given twice for one key stay in rows of their own."""
    repeat = long.groupby([*keys, "variable"], sort=False).cumcount().to_numpy()
    row = long.groupby([*keys, repeat], sort=False).ngroup().to_numpy()
    wide = long[~pd.Series(row).duplicated().to_numpy()]
    place = pd.MultiIndex.from_arrays([row, long["variable"]])
    start = long.columns.get_loc("value")  # before it come the keys and the coordinates
    columns = {name: wide[name].array for name in long.columns[:start] if name not in (*keys, "variable")}
    for name in long.columns[start:]:
        by_variable = pd.Series(long[name].array, place).unstack()
        for variable, cells in by_variable.items():
            columns[variable if name == "value" else f"{variable} {name}"] = cells.array
    return pd.DataFrame(columns, wide.index), {key: wide[key].array for key in keys}


def _variables(headers: list[str], roles: dict[str, list[str]], reading: Reading) -> dict[str, str]:
    """Our name and the file's for each variable to read: those that are named, then those that are kept."""
    source = reading.source
    chosen: dict[str, str] = {}
    for name in dict.fromkeys([*source.columns, *reading.wanted, *source.named_variables]):
        header = find(source.columns.get(name, [name])[0], headers)
        if header and name not in roles and (name in source.columns or header not in chosen.values()):
            chosen[name] = header
    spoken_for = [*chosen, *source.columns, *KEYS["forecasts"], *COORDINATES, *chosen.values()]
    unwanted = {plain(name) for name in (*source.where, *reading.withheld, *USUAL["station"].split())}
    for header in headers:
        kept = source.keep is None or any(fits(header, pattern) for pattern in source.keep)
        is_data = not (plain(header) in unwanted or _ROW_NUMBERS.fullmatch(header) or is_companion(header))
        if kept and is_data and header not in spoken_for:
            chosen[header] = header
    return chosen
