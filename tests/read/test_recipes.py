"""Recipes for which the benchmark has no sample, on a few made-up rows in each provider's layout."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from stationgcn.read.sources import read_tables

RECIPES = (Path(__file__).parents[2] / "docs/recipes.md").read_text("utf-8")


def recipe(path):
    (block,) = (block for block in re.findall(r"```yaml\n(.*?)```", RECIPES, re.S) if path in block)
    return yaml.safe_load(block)


def test_dwds_daily_archives(project):
    Path("dwd").mkdir()
    with zipfile.ZipFile("dwd/tageswerte_KL_00044_akt.zip", "w") as archive:
        archive.writestr("Metadaten_Geographie_00044.txt", "Stations_id;Stationshoehe\n44;44\n")
        archive.writestr(
            "produkt_klima_tag_20240101_20240102_00044.txt",
            "STATIONS_ID;MESS_DATUM;QN_3;  FX;  FM;QN_4; RSK;RSKF; TMK; UPM;eor\n"
            "         44;20240101;   10;12.1; 4.5;    3; 1.5;   6; 6.1;  88;eor\n"
            "         44;20240102;   10;-999;-999;    3; 0.0;   0;-1.2;  91;eor\n",
        )
    rows = read_tables(project(**recipe("tageswerte_KL_"))).observations
    np.testing.assert_array_equal(
        rows[["temperature", "rain", "humidity", "wind_speed"]], [[6.1, 1.5, 88, 4.5], [-1.2, 0, 91, np.nan]]
    )


def test_meteoswiss_history(project):
    Path("meteoswiss").mkdir()
    content = "station_abbr;reference_timestamp;tre200h0;ure200h0\nBER;02.01.2024 03:00;1.5;80\n"
    Path("meteoswiss/ogd-smn_ber_h_recent.csv").write_text(content)
    (row,) = read_tables(project(**recipe("ogd-smn"))).observations.itertuples()
    assert (row.station, row.time, row.temperature) == ("BER", pd.Timestamp("2024-01-02 03:00"), 1.5)
