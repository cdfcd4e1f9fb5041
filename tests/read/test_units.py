import numpy as np
import pytest

from stationgcn import InputError
from stationgcn.read.units import conversion, usual_spelling


@pytest.mark.parametrize(
    ("given", "wanted", "value", "expected"),
    [
        ("K", "°C", 273.15, 0),
        ("F", "Deg C", 212, 100),
        ("degC", "K", -40, 233.15),
        ("km/h", "m s**-1", 36, 10),
        ("kt", "ms-1", 1, 0.514444),
        ("mph", "km h-1", 1, 1.609344),
        ("Pa", "mb", 101325, 1013.25),
        ("inHg", "hPa", 29.92, 1013.21),
        ("kg m**-2", "mm", 2.5, 2.5),
        ("m of water equivalent", "kg/m²", 0.002, 2),
        ("in", "mm", 1, 25.4),
        ("(0 - 1)", "%", 0.4, 40),
        ("okta", "percent", 4, 50),
        ("kg m-3", "µg/m³", 2e-9, 2),
        ("ppm", "ppb", 0.04, 40),
    ],
)
def test_units_as_people_spell_them_convert(given, wanted, value, expected):
    convert = conversion(usual_spelling(given), usual_spelling(wanted))
    assert convert(np.array(value)) == pytest.approx(expected, rel=1e-5, abs=1e-9)


def test_a_rate_and_an_amount_convert_by_their_period():
    assert conversion("kg m-2 s-1", "mm")(np.array(0.001), 3600) == pytest.approx(3.6)
    assert conversion("J m-2", "W m-2")(np.array(1_080_000.0), 3 * 3600) == pytest.approx(100)


@pytest.mark.parametrize(
    ("given", "wanted"), [("ppb", "ug m-3"), ("degC", "mm"), ("K", "AQI"), ("m s-1", "%")]
)
def test_other_quantities_do_not_convert(given, wanted):
    assert conversion(given, wanted) is None


@pytest.mark.parametrize("text", ["", "9**9**9**9", "2m", "Smp", "__import__('os')", "m/", "m" * 5000])
def test_other_text_is_no_unit(text):
    assert usual_spelling(text) is None


def test_a_column_of_units_is_read_row_by_row(read):
    rows = (
        "station,time,t,unit\nA,2024-01-13,10,°C\nA,2024-01-14,11,°C\nB,2024-01-13,50,°F\nB,2024-01-14,-99,F"
    )
    tables = read(rows)
    np.testing.assert_allclose(tables.observations["t"], [10, 11, 10, np.nan])
    assert tables.statement("observations", "t").units == "degC"


def test_each_variable_of_a_long_table_has_its_own_units(read):
    tables = read("station,time,parameter,value,unit\nA,2024-01-13,t,280,K\nA,2024-01-13,ws,4,kt\n")
    assert {name: stated.units for name, stated in tables.stated["observations"].items()} == {
        "t": "K",
        "ws": "knot",
    }


def test_a_repeated_column_of_units_belongs_to_the_variable_before_it(read):
    tables = read("station,time,p,status,unit,t,status,unit\nA,2024-01-13,990,R,hPa,4,R,degC\n")
    assert {name: stated.units for name, stated in tables.stated["observations"].items()} == {
        "p": "hPa",
        "t": "degC",
    }


def test_units_that_cannot_be_pooled_are_refused_until_one_is_chosen(read):
    rows = "station,time,t,unit\nA,2024-01-13,38,ug/m3\nB,2024-01-13,20,ppb\n"
    with pytest.raises(InputError, match=r"'unit'.* cannot be converted.*`where`"):
        read(rows)
    assert read(rows, where={"unit": "ppb"}).observations["t"].tolist() == [20]
