"""From a table in any layout to ours: one row per key, one column per variable."""

import re

import numpy as np
import pandas as pd

from stationgcn.read.columns.cells import coded, distinct, parse_ids, parse_numbers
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
from stationgcn.read.columns.times import parse_leads, parse_times
from stationgcn.read.reading import Reading, listed

LONGEST_LEAD = np.timedelta64(400, "D")  # a longer one is taken for a wrong date
_MOST_KEY_CODES = 2**61  # leaves room below the largest int64
_ROW_NUMBERS = re.compile(r"column \d+|Unnamed: \d+|index|__index_level_\d+__")


def arrange(raw: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Keys, coordinates and variables under our names and types. Rows keep their labels; keys may repeat."""
    source, headers = reading.source, list(raw.columns)
    if twice := raw.columns[raw.columns.duplicated()].tolist():
        raise reading.error(
            f"two columns are named {twice[0]!r}; rename one, or give the right `header` line"
        )
    roles = match_roles(headers, reading)
    for role, columns in roles.items():
        guessed = columns != [role] and role not in source.columns
        unused = role == "time" and reading.table == "stations"
        if guessed and not unused:
            reading.note(f"{' + '.join(columns)} was read as {role}")
    raw = _select(raw, reading)
    keys = _keys(raw, roles, reading)
    whole = np.logical_and.reduce([pd.notna(key) for key in keys.values()] + [np.ones(len(raw), bool)])
    if not whole.all():
        reading.count("rows left out for lack of a station or a time", raw[~whole].notna().any(axis=1).sum())
        raw, keys = raw[whole], {name: key[whole] for name, key in keys.items()}
    if "member" in roles and reading.table == "forecasts":
        keys["member"] = parse_ids(raw[roles["member"][0]]).add_categories("").fillna("")
    used = {column for columns in roles.values() for column in columns}
    others = [header for header in headers if header not in used]
    if source.wide or "variable" in roles:
        raw, keys = _unstack(*_stack(raw, keys, roles, others, reading), reading)
        others = [header for header in raw if header not in used]
    coordinates = {role: roles[role][0] for role in COORDINATES if role in roles and roles[role][0] in raw}
    chosen = coordinates | _variables(others, roles, reading)
    needed = {*COORDINATES, *reading.wanted, *source.columns}
    numbers = {
        name: parse_numbers(raw[header], reading, name=name, needed=name in needed)
        for name, header in chosen.items()
    }
    if words := [name for name, values in numbers.items() if values is None]:
        reading.note(f"columns left out because they do not hold numbers: {listed(words)}")
    numbers = {name: values for name, values in numbers.items() if values is not None}
    return pd.DataFrame(keys | numbers, raw.index, copy=False)


def merge_repeats(rows: pd.DataFrame, keys: list[str], reading: Reading) -> pd.DataFrame:
    """One row per key. Of the values given for one key, the last that is not missing holds."""
    # One integer stands for all of a row's keys, since integers sort fast.
    code, size = np.zeros(len(rows), np.int64), 1
    for key in reversed(keys):
        codes, cells = coded(rows[key])
        if size * len(cells) > _MOST_KEY_CODES:
            code, size = pd.factorize(code)[0], len(rows)
        code *= len(cells) + 1
        code += codes
        size *= len(cells) + 1
    ordered = code if (code[1:] > code[:-1]).all() else np.sort(code)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeats):
        return rows
    repeated = pd.Series(code).isin(repeats).to_numpy()
    groups = rows[repeated].groupby(keys, sort=False, dropna=False)
    first, last = groups.first(), groups.last()
    conflicts = (first.ne(last) & last.notna()).any(axis=1).sum()
    reading.count("rows merged with another of the same key", len(repeats))
    reading.count("keys given with different values, of which the last holds", conflicts)
    return pd.concat([rows[~repeated], last.reset_index()], ignore_index=True)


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
        codes, cells = distinct(raw[require(name, list(raw.columns), reading, "where")])
        chosen = np.array([_spelling(cell) in map(_spelling, allowed) for (cell,) in cells])[codes]
        reading.count(f"rows left out by `where: {name}`", (~chosen).sum())
        raw = raw[chosen]
    return raw


def _spelling(text: str) -> str:
    return text.casefold().removesuffix(".0")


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
    if unit := find("unit", others) or find("units", others):
        for name, units in raw[unit].groupby(variable).unique().items():
            if len(units := units[pd.notna(units)]) > 1 and _variables([str(name)], roles, reading):
                raise reading.error(
                    f"{name} comes in {listed(units)}; choose one with `where: {{{unit}: UNIT}}`"
                )
    carried = {roles[role][0]: raw[roles[role][0]].array for role in COORDINATES if role in roles}
    cells = {"variable": variable, "value": raw[roles["value"][0]].array}
    return pd.DataFrame(keys | carried | cells, raw.index)[pd.notna(variable)], list(keys)


def _unstack(long: pd.DataFrame, keys: list[str], reading: Reading) -> tuple[pd.DataFrame, dict]:
    """A column per variable. Values given twice for one key stay in rows of their own."""
    repeat = long.groupby([*keys, "variable"], sort=False).cumcount().to_numpy()
    row = long.groupby([*keys, repeat], sort=False).ngroup().to_numpy()
    wide = long[~pd.Series(row).duplicated().to_numpy()]
    values = pd.Series(long["value"].array, pd.MultiIndex.from_arrays([row, long["variable"]])).unstack()
    columns = {name: wide[name].array for name in wide if name not in (*keys, "variable", "value")}
    columns |= {name: values[name].array for name in values}
    return pd.DataFrame(columns, wide.index), {key: wide[key].array for key in keys}


def _variables(headers: list[str], roles: dict[str, list[str]], reading: Reading) -> dict[str, str]:
    """Our name and the file's for each variable to read: those that are named, then those that are kept."""
    source = reading.source
    chosen: dict[str, str] = {}
    for name in dict.fromkeys([*source.columns, *reading.wanted, *sorted(source.converted), *source.replace]):
        header = find(source.columns.get(name, [name])[0], headers)
        if header and name not in roles and (name in source.columns or header not in chosen.values()):
            chosen[name] = header
    spoken_for = [*chosen, *source.columns, *KEYS["forecasts"], *COORDINATES, *chosen.values()]
    unwanted = {plain(name) for name in (*source.where, *reading.withheld, *USUAL["station"].split())}
    for header in headers:
        kept = source.keep is None or any(fits(header, pattern) for pattern in source.keep)
        if kept and not (header in spoken_for or plain(header) in unwanted or _ROW_NUMBERS.fullmatch(header)):
            chosen[header] = header
    return chosen
