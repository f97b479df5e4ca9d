"""Users' text, made safe to show: no control characters, and no passwords."""

from __future__ import annotations

import re
from os.path import lexists
from typing import Collection
from urllib.parse import quote

# Those that steer a terminal, break a line or reverse the text, and bytes that are not UTF-8.
CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# One slash too, which is how a URL looks once it has been taken for a path.
SCHEME = re.compile(r"\s*([a-zA-Z][\w+.-]+):/+")
HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(?=$|[/?#])")
NUMERIC_HOST = re.compile(r"\d+(\.\d+){3}|\[.*|localhost")
CREDENTIALS = re.compile(r"\w\w:/|:.*@|(pass\w*|pwd?|token|key)=", re.IGNORECASE)
HIDDEN = "[address hidden]"
LONGEST_ADDRESS = 4096


def printable(text: object) -> str:
    """`text` with each control character written as its escape, such as \\x1b."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def listed(names: Collection[str], most: int = 24) -> str:
    """The first few in order, for a message."""
    shown = printable(", ".join(sorted(names)[:most])) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def without_secrets(address: str) -> str:
    """A URL as its scheme, host and port alone. Ordinary paths come back unchanged."""
    if lexists(address):
        return address
    if len(address) > LONGEST_ADDRESS:
        return HIDDEN
    if scheme := SCHEME.match(address):
        host = _find_host(address[scheme.end() :])
        shown = host[0] if host and scheme[1] != "file" else HIDDEN
        return f"{scheme[1]}://{shown}"
    return HIDDEN if CREDENTIALS.search(address) else address


def escape_credentials(url: str) -> str:
    """With a `/`, `?` or `#` in the password, a client would take the user's name for the host."""
    scheme, _, rest = url.partition("://")
    if scheme == "file" or (host := _find_host(rest)) is None or not host.start():
        return url
    credentials = re.sub("[/?#]", lambda found: quote(found[0], ""), rest[: host.start()])
    return f"{scheme}://{credentials}{rest[host.start() :]}"


def _find_host(after_scheme: str) -> re.Match[str] | None:
    """None if it is unclear: people leave `/` and `@` unescaped in both passwords and paths."""
    starts = [0, *(sign.end() for sign in re.finditer("@", after_scheme))]
    readings = [found for start in starts if (found := HOST_AND_PORT.match(after_scheme, start))]
    if len(readings) == 1 or (readings and NUMERIC_HOST.fullmatch(readings[0][1])):
        return readings[0]
    return None
