"""Delimited text as people save it."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError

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
