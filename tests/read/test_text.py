"""Delimited text as people save it."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError
from stationgcn.config.source import Source
from stationgcn.read.formats import headers
from stationgcn.read.formats.files import File
from stationgcn.read.formats.opening import open_table
from stationgcn.read.reading import Reading

CLEAN = """station,time,t,p
007,2024-01-13 00:00,1.5,1013.25
Zürich,2024-01-14 00:00,-2.25,999
NA,2024-01-14 06:00,,1001
"""
EXPECTED = pd.DataFrame(
    {
        "station": ["007", "Zürich", "NA"],
        "time": np.array(["2024-01-13", "2024-01-14", "2024-01-14T06"], "datetime64[s]"),
        "t": [1.5, -2.25, np.nan],
        "p": [1013.25, 999, 1001],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(" ", "T").replace(",,", ",M,").replace(",", "   "),
    "spaces and decimal commas": GERMAN.replace(" ", "T").replace(";;", ";M;").replace(";", " "),
    "padded": CLEAN.replace(",", " ;  "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1013,25", "1.013,25").replace("1001", "1.001"),
    "thousands spaces": GERMAN.replace("1013,25", "1\u00a0013,25"),
    "thousands commas": CLEAN.replace("1013.25", '"1,013.25"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "title": "Station data, by time\n\n" + CLEAN,
    "padded metadata": "Station,all,,\nExported,2024-02-01,,\n,,,\n" + CLEAN,
    "commented header": f"# station   lat   lon   name\n#\n# {HEADER}\n#\n{BODY}",
    "units": f"{HEADER}\nid,UTC,°C,N/m2\n{BODY}",
    "case and spaces": "Station ID , Date (UTC),T ,p\n" + BODY,
    "empty rows": f"{HEADER}\n\n{BODY},,,\n  \n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,-0.75,3013.25\n",
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "typographic minus": CLEAN.replace("-2.25", "−2.25"),
    "code": CLEAN.replace(",,", ",-9999,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "a stray quote in the title": '"Station data\n' + CLEAN,
    "a line break in the first row": CLEAN.replace(",p\n", ",p,remark\n").replace(
        "1013.25", '1013.25,"new\nmast"'
    ),
    "a line break in the header": CLEAN.replace("station,", '"station\nid",'),
    "remarks": CLEAN.replace(",p\n", ",p,remark\n").replace("999\n", "999,cleaned\n"),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_reads_like_the_clean_file(read, content):
    pd.testing.assert_frame_equal(read(content).observations, EXPECTED)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text_reads_like_plain(read, suffix, module):
    tables = read(module.compress(GERMAN.encode()), path=f"file.csv.{suffix}")
    pd.testing.assert_frame_equal(tables.observations, EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_the_only_accent_may_come_late_in_a_long_file(read, encoding):
    rows = "".join(f"S{number},2024-01-13,1\n" for number in range(6000))
    tables = read(f"station,time,t\n{rows}Zürich,2024-01-13,1\n".encode(encoding))
    assert tables.observations["station"].iloc[-1] == "Zürich"


NAMES = [
    *("Zürich", "Gießen", "ÄÖÜ", "Œuilly", "Île d’Yeu", "Besançon", "Å", "Ærø", "BODØ", "Ísafjörður"),
    *("A Coruña", "ÁVILA", "León", "50°N", "ðXXaYY", "ædacYc", "úeØcce"),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_ids_with_accents_are_never_garbled(read, encoding):
    """The last three look so little like words that a guess by language takes their UTF-8 for cp1252."""
    for ids in [*([name] for name in NAMES), NAMES, NAMES[-3:]]:
        text = "station,time,t\n" + "".join(f"{id_},2024-01-13,1\n" for id_ in ids)
        assert read(text.encode(encoding)).observations["station"].tolist() == ids


def test_text_in_no_usual_encoding_is_refused(read):
    with pytest.raises(InputError, match="give `encoding`"):
        read("station,time,t\nŤažká,2024-01-13,1\n".encode("cp1250"))


def test_another_encoding_can_be_named(read):
    tables = read("station,time,t\nМосква,2024-01-13,1\n".encode("cp1251"), encoding="cp1251")
    assert tables.observations["station"].tolist() == ["Москва"]


def test_ids_that_are_all_numbers_keep_their_zeros(read):
    tables = read("station,time,t\n007,2024-01-13,1\n1e3,2024-01-13,2\n1.10,2024-01-13,3\n")
    assert tables.observations["station"].tolist() == ["007", "1e3", "1.10"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file.csv: no rows"),
        (HEADER, "file.csv: no rows"),
        (
            CLEAN.replace("station", "place"),
            "no column 'station' among place, time.*columns: {station: NAME}",
        ),
        (CLEAN.replace(",p\n", ",t\n"), "two columns are named 't'"),
        (
            "Title\n" + CLEAN.replace("-2.25", "about 2"),
            "file.csv, line 4: t 'about 2' is not a number.*missing",
        ),
        (CLEAN.replace("1.5", "1,5"), "line 2: .*beyond the last column"),
        (CLEAN.replace("-2.25", "-2,2,5"), "file.csv.*Expected 5 fields"),
        ('station,time,t\nA,2024-01-13,"1,234"\n', "line 2: t '1,234' could hold decimals or thousands"),
        ("station;time;t;p\nA;2024-01-13;1,5;1.013\n", "p '1.013' could hold decimals or thousands"),
        (bytes(range(256)) * 4, "file.csv"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_decimal_option_settles_a_doubt(read):
    content = 'station,time,t\nA,2024-01-13,"1,234"\n'
    assert read(content, decimal=",").observations["t"].item() == 1.234
    assert read(content, decimal=".").observations["t"].item() == 1234


def test_words_in_a_column_that_is_not_needed_are_counted(read):
    tables = read(CLEAN.replace("999", "broken"))
    assert tables.observations["p"].isna().tolist() == [False, True, False]
    assert "observations: cells of p that are not numbers (broken) and count as missing: 1" in tables.notes


def test_codes_are_masked_before_scaling_and_counted(read):
    cells = ["123", "-9999", "9999", "-77", "-1", "T", "x"]
    rows = "".join(f"A,2024-01-{13 + day},{cell}\n" for day, cell in enumerate(cells))
    options = {
        "missing": [-77, "x"],
        "replace": {"t": {-1: 0, "T": 0.5}},
        "scale": {"t": 0.1},
        "offset": {"t": 1},
    }
    tables = read("station,time,t\n" + rows, **options)
    np.testing.assert_allclose(tables.observations["t"], [13.3, np.nan, np.nan, np.nan, 1, 1.05, np.nan])
    assert "observations: missing-value codes in t (-9999, -77, 9999): 3" in tables.notes


def test_compass_points_become_degrees(read):
    tables = read("station,time,t\nA,2024-01-13,NNE\nB,2024-01-13,W\nC,2024-01-13,calm\n")
    np.testing.assert_array_equal(tables.observations["t"], [22.5, 270, np.nan])


@pytest.mark.parametrize("seed", range(15))
def test_random_tables_survive_any_mix_of_habits(read, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "station": rng.choice(["01", "a;b", "c,d", 'e "f"', "São Tomé", "null"], 30),
            "time": pd.date_range("2024-01-05", periods=30, freq="17h", unit="s"),
            "t": np.where(rng.random(30) < 0.2, np.nan, rng.normal(0, 30, 30).round(rng.integers(4))),
        }
    )
    text = table[rng.permutation(table.columns)].to_csv(
        index=False,
        sep=rng.choice(list(",;\t")),
        decimal=rng.choice(list(".,")),
        na_rep=rng.choice(["", "NA", "-", "M"]),
        date_format=["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y%m%d%H", "%Y-%m-%dT%H:%M:%SZ"][seed % 4],
    )
    content = (rng.choice(["", "Export\n\n"]) + text).encode(rng.choice(["utf-8", "utf-16", "cp1252"]))
    pd.testing.assert_frame_equal(read(content).observations, table)


@pytest.mark.parametrize("name", ["North\nPier", "a,b\n\nc"])
def test_an_id_in_the_first_row_may_have_line_breaks(read, name):
    tables = read(f'station,time,t\n"{name}",2024-01-13,1\nB,2024-01-13,2\n')
    assert tables.observations["station"].tolist() == [name, "B"]


HEADERLESS = {
    "commas": BODY,
    "a byte order mark": BODY.encode("utf-8-sig"),
    "decimal commas": GERMAN.split("\n", 1)[1],
    "titles": "Valley network\n47.4,8.5\n\n" + BODY,
    "spaces": "Valley network\n at 556 m above the sea\n" + VARIANTS["spaces"].split("\n", 1)[1],
}


@pytest.mark.parametrize("content", HEADERLESS.values(), ids=HEADERLESS)
def test_a_file_with_no_header_is_refused_until_names_are_given(read, content):
    with pytest.raises(InputError, match=r"has no header line; list its 4 columns.*`names: "):
        read(content)
    pd.testing.assert_frame_equal(read(content, names=list(EXPECTED)).observations, EXPECTED)


@pytest.mark.parametrize("options", [{}, {"header": 1}])
def test_names_replace_a_header(read, options):
    tables = read("a,b,c,d\n" + BODY, names=list(EXPECTED), **options)
    pd.testing.assert_frame_equal(tables.observations, EXPECTED)


def test_a_first_row_with_gaps_is_no_title(read):
    tables = read("A,2024-01-13,1,,\nB,2024-01-13,2,3,4\nC,2024-01-13,2,3,4\n", names=[*EXPECTED, "q"])
    assert tables.observations["station"].tolist() == ["A", "B", "C"]


@pytest.mark.parametrize("names", [["station", "time", "t"], ["station", "time", "t", "p", "q"]])
def test_names_must_be_as_many_as_the_columns(read, names):
    with pytest.raises(InputError, match=f"`names` lists {len(names)} columns, but rows have 4"):
        read(BODY, names=names)


def test_ids_in_a_wide_header_are_not_taken_for_data(read):
    tables = read(",1001,1002\n2024-01-13,1,2\n", wide="t", columns={"time": "column 1"})
    assert tables.observations["station"].tolist() == ["1001", "1002"]


PLACES = """\
007   47.38    8.54   556 Sankt Anna am Berg   Upper Vale
012   46.20    6.15       Lakeside             West
345   46.95    7.45    53 Old Mill             North
"""
ALIGNED = {
    "a rule that fits": "id    lat     lon    elev name of the site     region\n"
    "--- ------- ------- ----- -------------------- ----------\n" + PLACES,
    "a rule that does not fit": "station latitude longitude elevation name region\n"
    "------- -------- --------- --------- ---- ------\n" + PLACES,
    "a title and no rule": "List of sites\n\nid lat lon elev name region\n" + PLACES,
}


@pytest.mark.parametrize("content", ALIGNED.values(), ids=ALIGNED)
def test_columns_of_fixed_width_may_hold_spaces_or_nothing(read, content):
    stations = read(content, table="stations").stations.set_index("station").loc[["007", "012", "345"]]
    assert stations["longitude"].tolist() == [8.54, 6.15, 7.45]
    np.testing.assert_array_equal(stations["elevation"], [556, np.nan, 53])


def test_columns_of_fixed_width_may_have_names_for_a_header(read):
    stations = read(PLACES, table="stations", names=["id", "lat", "lon", "elev", "name", "region"]).stations
    np.testing.assert_array_equal(stations["elevation"][:3], [556, np.nan, 53])


def test_an_aligned_time_stays_with_its_date_and_errors_keep_their_line(read):
    content = "station time t\nA 2024-01-13 06:00  1.5\nB 2024-01-13 07:00 12.5\n"
    assert read(content).observations["time"].dt.hour.tolist() == [6, 7]
    with pytest.raises(InputError, match="line 4: time"):
        read("Title\n" + content.replace("B 2024-01-13", "B 2024-41-13"))


LOGGER = """\
"TOA5","Mast","CR1000","1234","CR1000.Std.32","CPU:mast.CR1","5678","Hourly"
"TIMESTAMP","RECORD","t","wind","low"
"TS","RN","Deg F","meters/second",""
"","","Avg","Avg","Min"
"2024-01-13 01:00:00",0,50.5,3,48
"""
WITH_UNITS = {
    "a logger": (LOGGER, {"RECORD": "RN", "t": "Deg F", "wind": "meters/second"}),
    "a unit with a figure": ("time,t,cloud\nUTC,K,1\n2024-01-13,280,0.5\n", {"t": "K", "cloud": "1"}),
    "only a sign": ("time,t\n,%\n2024-01-13,80\n", {"t": "%"}),
    "above the header": (";Grad C;km/h\nDatum;t;wind\n13.01.2024;1;2\n", {"t": "Grad C", "wind": "km/h"}),
    "repeated names": ("time,t,t\n,K,degF\n2024-01-13,280,40\n", {"t": "K", "t #2": "degF"}),
    "too few between spaces": ("time t wind\ndegC m/s\n2024-01-13 1 2\n", {}),
    "descriptions": ("time,t\nwhen,air temperature\n2024-01-13,1\n", {}),
}


def stated_units(path):
    _, reading = open_table(File(path, path.name, {}), Reading("observations", Source(path=path.name), ""))
    return {name: stated.units for name, stated in reading.stated.items()}


@pytest.mark.parametrize(("content", "units"), WITH_UNITS.values(), ids=WITH_UNITS)
def test_a_row_of_units_states_them(tmp_path, content, units):
    (path := tmp_path / "file.dat").write_text(content)
    assert stated_units(path) == units


def test_a_row_of_units_in_a_workbook_states_them(tmp_path):
    rows = {"time": [None, pd.Timestamp("2024-01-13")], "t": ["°F", 50]}
    pd.DataFrame(rows).to_excel(tmp_path / "book.xlsx", index=False)
    assert stated_units(tmp_path / "book.xlsx") == {"t": "°F"}


@pytest.mark.parametrize("variant", ["clean", "title", "padded metadata", "commented header"])
def test_no_units_are_looked_up_without_a_row_of_them(read, monkeypatch, variant):
    monkeypatch.setattr(headers, "usual_spelling", pytest.fail)
    read(VARIANTS[variant])
