"""Well-known quantities, by the names that people and weather services give them."""

import re
from dataclasses import dataclass

from stationgcn.read.columns.names import plain


@dataclass(frozen=True)
class Quantity:
    name: str
    spellings: str  # a regular expression for a whole name, as `plain` spells it
    low: float | None = None  # in any of its usual units
    high_percent: bool = False  # it is a share, of at most 100%
    kind: str = "continuous"
    is_temperature: bool = False
    is_speed: bool = False


_HEIGHT = r"(\d+m|at\d+m)?"
QUANTITIES = (
    Quantity(
        "temperature",
        rf"(air|2m)?(temp|temperature|tmp|tair|tas|ta|t){_HEIGHT}|2t|tmp[cf]|lufttemperatur",
        is_temperature=True,
    ),
    Quantity(
        "dew point", rf"(dewpoint|dewp|dwp|td)(temperature)?{_HEIGHT}|d2m|2d|dwp[cf]", is_temperature=True
    ),
    Quantity(
        "precipitation",
        r"rain(fall)?(mm)?|precip(itation)?(amount|sum|total|mm)?|prcp|tp|apcp|totalprecipitation|niederschlag\w*hoehe",
        kind="precipitation",
    ),
    Quantity(
        "wind direction",
        rf"(wind(dir|direction|richting|richtung|fromdirection)|wd|wdir|drct){_HEIGHT}|wdir10|10wdir",
        kind="direction",
    ),
    Quantity(
        "wind speed",
        rf"(windspeed|wind|wspd|wspm|wdsp|ws|ff|sknt|windgeschwindigkeit|windsnelheid){_HEIGHT}|si10|10si"
        r"|(mean|avg|max)?(windspeed|wind|wspd|ws)(mean|avg|max)?(\d+m?)?(ms|mps|kmh|kph|mph|kts?|knots)?"
        r"|speed\d+m?|sfcwind|awnd",
        low=0,
        is_speed=True,
    ),
    Quantity("gust", rf"(wind)?gust(s|speed)?{_HEIGHT}|windspeedofgust|i?10fg|fg10", low=0, is_speed=True),
    Quantity(
        "relative humidity",
        rf"(relativehumidity|humidity|relhum|relh|rhum|rh|hurs|relfeuchte){_HEIGHT}|r2|2r",
        low=0,
        high_percent=True,
    ),
    Quantity(
        "cloud cover", r"(total)?cloud(s|cover|areafraction|fraction)?|tcc|clt", low=0, high_percent=True
    ),
    Quantity("irradiance", r"(solar|global)?irradiance|(solar|global)radiation|ghi|dni|dhi|rsds|ssrd", low=0),
    Quantity("visibility", r"vis(ibility)?|vsby", low=0),
    Quantity("snow depth", r"snowdepth|sde", low=0),
    Quantity("sunshine", r"sunshine(duration)?", low=0),
    Quantity(  # last, since it takes any name with such a part
        "other temperature",
        r"\w*(temp|tmp|dew|dwp)\w*"
        r"|(air|obs|daily|min|max)?(t[adtxn]?|tas|[td]2m)(min|max|mean|avg|air|obs)?(\d+m?)?((deg)?[cfk])?",
        is_temperature=True,
    ),
)


def quantity_named(name: str) -> Quantity | None:
    """Units in brackets, as in `Wind speed (m/s)`, do not count."""
    bare = plain(re.sub(r"\s*[(\[].*[)\]]$", "", name) or name)
    return next((quantity for quantity in QUANTITIES if re.fullmatch(quantity.spellings, bare)), None)
