"""Files on an http(s) server."""

import logging
import re
import ssl
from http import HTTPStatus
from pathlib import Path, PurePosixPath

import httpx

from stationgcn.config.errors import InputError

TIMEOUT_S = 60  # of silence from a server
_PASSING_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_WITH_MEMBERS = (
    re.compile(r"(?P<archive>.+?//.+?/.*?\.(?:zip|tar|tgz|tar\.\w+))/(?P<members>.*[.*{].*)", re.IGNORECASE),
    re.compile(r"(?P<archive>.+?//[^*{]+)/(?P<members>.*[*{].*)"),
)


def is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def label(path: str) -> str:
    """A source as messages name it. The user, password and query of a URL are left off."""
    return re.sub(r"(?<=//)[^/?]*@|\?.*", "", path) if is_url(path) else path


def split_members(url: str) -> tuple[str, str]:
    """The address to fetch, and the members that it names: after an archive's name, or from a wildcard on."""
    address, mark, query = url.partition("?")
    for pattern in _WITH_MEMBERS:
        if match := pattern.fullmatch(address):
            return match["archive"] + mark + query, match["members"]
    return url, ""


def download(url: str, folder: Path) -> Path:
    """Raises `OSError` for faults that may pass, and `InputError` for an address that is wrong."""
    logging.getLogger("httpx").addFilter(_without_secrets)
    certificates = ssl.create_default_context()  # the system's, which hold an organisation's own
    try:
        with httpx.stream("GET", url, timeout=TIMEOUT_S, follow_redirects=True, verify=certificates) as reply:
            _check_status(reply, url)
            suffixes = PurePosixPath(httpx.URL(url).path).suffixes[-2:]
            path = folder / "".join(["download", *suffixes])
            with path.open("wb") as local:
                local.writelines(reply.iter_bytes())
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects, UnicodeError):
        raise InputError(f"{label(url)}: leads to no file; check the address") from None
    except httpx.HTTPError as error:
        raise OSError(f"{label(url)}: {error}") from None
    return path


def _check_status(reply: httpx.Response, url: str) -> None:
    if reply.is_success:
        return
    said = f"{label(url)}: HTTP Error {reply.status_code}: {reply.reason_phrase}"
    if reply.is_server_error or reply.status_code in _PASSING_CLIENT_ERRORS:
        raise OSError(said)
    raise InputError(f"{said}; check the address")


def _without_secrets(record: logging.LogRecord) -> bool:
    """httpx logs the whole address of each request."""
    if isinstance(record.args, tuple):
        record.args = tuple(label(str(arg)) if isinstance(arg, httpx.URL) else arg for arg in record.args)
    return True
