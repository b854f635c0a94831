"""String formats for Python's types. Each allows only what pydantic and msgspec can read.

Where pydantic's own schemas have a name for a format, it has that name here.
"""

import functools
import math
import re
import string
import zoneinfo
from collections.abc import Callable

from ..._loop.preparation import LOOP_ALLOWANCE, foresee
from .automata import Automaton, both, either, listing
from .budget import MOST_STEPS, Budget
from .formats import DATE, GROUP, HEX, HOUR, IPV4, IPV6, OCTET, OFFSET, WIDE
from .matching import matching, spelling
from .regex import counting, read_pattern

_HOURS = r"T(#H(#M)?|#M|(#H)?(#M)?#(\.#)?S)"
_CLOCK = rf"{HOUR}:[0-5]\d(\.\d{{1,9}})?"  # or a model might write zeros for ever
_REAL = r"(0|[1-9]\d{0,18})(\.\d{1,20})?"


def _duration(days: str) -> str:
    return f"-?P(({days})({_HOURS})?|{_HOURS})".replace("#", r"\d{1,6}")


def _ipv4_network() -> str:
    """No bit after the prefix is set."""
    options = [rf"{IPV4}|0\.0\.0\.0/0"]
    for before in range(4):
        zeros = r"\.0" * (3 - before)
        ends = [
            f"({'|'.join(map(str, range(0, 256, 256 >> bits)))}){zeros}/{8 * before + bits}"
            for bits in range(1, 8)
        ]
        ends.append(f"{OCTET}{zeros}/{8 * before + 8}")
        options.append(rf"({OCTET}\.){{{before}}}({'|'.join(ends)})")
    return "|".join(options)


def _ipv6_network() -> str:
    options = [f"{IPV6}(/128)?|::/{counting(0, 128)}"]
    for before in range(7):
        ends = [f"{GROUP}::/{counting(16 * before + 16, 128)}"]
        for spare in range(1, 16):
            zeros, last = spare // 4, (HEX, "[02468aceACE]", "[048cC]", "[08]")[spare % 4]
            group = f"{HEX}{{0,{3 - zeros}}}{last}{'0' * zeros}"
            ends.append(f"({group}|0)::/{16 * before + 16 - spare}")
        options.append(f"({GROUP}:){{{before}}}({'|'.join(ends)})")
    return "|".join(options)


def _base64(last_two: str, *, is_text: bool = False) -> str:
    """A text's bytes are ASCII: the top bit of each is clear."""
    alphabet = string.ascii_uppercase + string.ascii_lowercase + string.digits + last_two

    def clear(bits: int) -> str:
        return f"[{re.escape(''.join(c for n, c in enumerate(alphabet) if not n & bits))}]"

    a, b, c = (bit * is_text for bit in (32, 8, 2))
    ending = f"{clear(a)}({clear(b | 15)}==|{clear(b)}{clear(c | 3)}=)"
    return f"({clear(a)}{clear(b)}{clear(c)}{clear(0)})*({ending})?"


def _url(*, has_hosts: bool) -> str:
    """As the WHATWG has it: a host that ends in a number must be an IP address."""
    escape = f"%{HEX}{{2}}"
    label = "([a-zA-Z0-9-]*[a-zA-Z0-9])?"
    host = rf"(([a-zA-Z0-9]{label}\.)*[a-zA-Z]{label}|{IPV4}|\[{IPV6}\])"
    user = rf"([\w.~!$&'()*+;=-]|{escape})+"
    server = rf"({user}(:{user})?@)?{host}(:{counting(0, 65535)})?"
    character = rf"([\w.~!$&'()*+,;=:@?#{WIDE}-]|{escape})"
    path = f"({character}|/)*"
    scheme = "[a-z][a-z0-9+.-]*:"
    return "|".join(
        (
            f"(?!file:){scheme}//{server}{f'(,{server})*' * has_hosts}([/?#]{path})?",
            f"file://(localhost)?/{path}",
            f"(?!(https?|wss?|ftp|file):){scheme}(///|{character}){path}",
        )
    )


def _email() -> str:
    """One that mail could be sent to, as the package email-validator demands."""
    atom = r"[\w!#$%&'*+/=?^`{|}~-]+"
    label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
    return rf"{atom}(\.{atom})*@({label}\.)+[a-zA-Z]{{2,24}}"


def _deliverable(text: str, budget: Budget) -> Automaton:
    names = ("arpa", "invalid", "local", "localhost", "onion", "test")
    reserved = "|".join("".join(f"[{c}{c.upper()}]" for c in name) for name in names)
    others = rf"^(?![^@]{{65}})(?!.*\.({reserved})>?$)(?!.*[@.][^@.][^@.]--[^@]*$)"
    return both(spelling(text, budget), matching(read_pattern(others), budget), budget)


def _regex() -> str:
    """The common part of Python's syntax, with groups up to three deep."""
    escape = r"\\[dDwWsSnrt !-/:-@\[-`{-~]"
    runs = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
    ranges = "|".join(f"{first}-[{first}-{run[-1]}]" for run in runs for first in run)
    members = rf"\[\^?-?([^\x00-\x1f\[\]\\^&|~-]|{escape}|{ranges})+-?\]"
    spans = "|".join(f"{n},[{n}-9]" for n in range(10))
    count = rf"(([*+?]|\{{(\d{{1,3}},?|{spans}|\d,[1-9]\d\d?|\d\d,[1-9]\d\d)\}})\??)?"
    atom, group = rf"[^\x00-\x1f\\^$|*+?()\[\]{{}}]|{escape}|{members}", ""
    for _ in range(4):
        text = rf"(({atom}{group}){count}|[$^|]|\\[bB])*"
        group = rf"|\((\?[:=!])?{text}\)"
    return text


_IPV4_INTERFACE = f"{IPV4}(/{counting(0, 32)})?"
_IPV6_INTERFACE = f"{IPV6}(/{counting(0, 128)})?"
# Made only when they are needed.
_PATTERNS: dict[str, Callable[[], str]] = {
    # Python has no leap second.
    "time": lambda: f"{_CLOCK}{OFFSET}",
    "date-time": lambda: f"{DATE}[Tt]{_CLOCK}{OFFSET}",
    "iso-time": lambda: f"{_CLOCK}{OFFSET}?",
    "iso-date-time": lambda: f"{DATE}[T ]{_CLOCK}{OFFSET}?",
    "time-local": lambda: _CLOCK,
    "date-time-local": lambda: f"{DATE}[T ]{_CLOCK}",
    "iso-duration": lambda: _duration("#Y(#M)?(#D)?|#M(#D)?|#W|#D"),
    "day-time-duration": lambda: _duration("#D"),
    "fraction": lambda: rf"-?({_REAL}|(0|[1-9]\d{{0,18}})/[1-9]\d{{0,18}})",
    "complex": lambda: f"-?{_REAL}(j|[+-]{_REAL}j)?",
    "byte-size": lambda: f"{_REAL} ?([bB]|[kKmMgGtTpPeE]i?[bB])?",
    "ipv4interface": lambda: _IPV4_INTERFACE,
    "ipv6interface": lambda: _IPV6_INTERFACE,
    "ipv4network": _ipv4_network,
    "ipv6network": _ipv6_network,
    "base64-bytes": lambda: _base64("+/"),
    "base64-text": lambda: _base64("+/", is_text=True),
    "base64url-bytes": lambda: _base64("-_"),
    "base64url-text": lambda: _base64("-_", is_text=True),
    "absolute-url": lambda: _url(has_hosts=False),
    "multi-host-uri": lambda: _url(has_hosts=True),
    "python-regex": _regex,
    # Forcing the check digit would turn a miscopied number into somebody else's.
    "payment-card": lambda: r"\d{12,19}",
}
_EITHER = {
    "ipvanyaddress": lambda: (IPV4, IPV6),
    "ipvanyinterface": lambda: (_IPV4_INTERFACE, _IPV6_INTERFACE),
    "ipvanynetwork": lambda: (_ipv4_network(), _ipv6_network()),
}
_EMAILS = {"email-address": "#", "name-email": "#|[a-zA-Z]+( [a-zA-Z]+)* <#>"}


@functools.cache
def _automaton(name: str) -> Automaton | None:
    budget = Budget(name, 4 * MOST_STEPS)
    if name == "zoneinfo":
        foresee(LOOP_ALLOWANCE + 1)  # it reads hundreds of files
        zones = zoneinfo.available_timezones()
        return listing(zones, budget) if zones else None
    if name in _EMAILS:
        return _deliverable(_EMAILS[name].replace("#", _email()), budget)
    texts = _EITHER[name]() if name in _EITHER else [_PATTERNS[name]()]
    return either([spelling(text, budget) for text in texts], budget)


def in_python_format(name: str) -> Automaton | None:
    return _automaton(name) if name in (*_PATTERNS, *_EITHER, *_EMAILS, "zoneinfo") else None


def longest_in_python_format(name: str) -> float:
    return 254 if name in _EMAILS else math.inf
