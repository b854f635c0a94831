"""The standard's string formats, as patterns that follow the grammars of their RFCs."""

import functools
import math

from .automata import Automaton
from .budget import Budget
from .matching import spelling

# RFC 3339. There is no year 0, which Python refuses, and a leap second is written in UTC.
LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00"
_YEAR = r"([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
DATE = rf"({_YEAR}-({_DAY})|({LEAP_YEAR})-02-29)"
HOUR = r"([01]\d|2[0-3]):[0-5]\d"
OFFSET = rf"([Zz]|[+-]{HOUR})"
_TIME = rf"({HOUR}:[0-5]\d(\.\d+)?{OFFSET}|23:59:60(\.\d+)?([Zz]|[+-]00:00))"
_CLOCK = "T(#H(#M(#S)?)?|#M(#S)?|#S)"
# More digits would overflow a reader's type for spans of time.
_DURATION = f"P((#Y(#M(#D)?)?|#M(#D)?|#D)({_CLOCK})?|{_CLOCK}|#W)".replace("#", r"\d{1,6}")

HEX = "[0-9a-fA-F]"
OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IPV4 = rf"{OCTET}(\.{OCTET}){{3}}"
GROUP = f"{HEX}{{1,4}}"
_LAST_TWO = f"({GROUP}:{GROUP}|{IPV4})"


def _groups(most: int) -> str:
    return f"({GROUP}(:{GROUP}){{0,{most - 1}}})?" if most else ""


# RFC 4291: `::` stands for at least one group.
_SHORTENED = "|".join(f"{_groups(5 - n)}::({GROUP}:){{{n}}}" for n in range(6))
IPV6 = f"((({GROUP}:){{6}}|{_SHORTENED}){_LAST_TWO}|{_groups(6)}::{GROUP}|{_groups(7)}::)"

# What the international form of each format adds. Its rules on scripts are not enforced.
WIDE = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U00010000-\U000efffd"


def _domain(wide: str, inner: str) -> str:
    label = f"[a-zA-Z0-9{wide}]([a-zA-Z0-9{wide}-]{inner}[a-zA-Z0-9{wide}])?"
    return rf"{label}(\.{label})*"


def _email(wide: str) -> str:
    """RFC 5321's Mailbox."""
    atom = rf"[\w!#$%&'*+/=?^`{{|}}~{wide}-]+"
    local = rf'{atom}(\.{atom})*|"([ !#-\[\]-~{wide}]|\\[ -~])*"'
    return rf"({local})@({_domain(wide, '*')}|\[({IPV4}|IPv6:{IPV6})\])"


def _uri(wide: str, *, may_be_relative: bool) -> str:
    """RFC 3986."""

    def character(more: str) -> str:
        return rf"([\w.~!$&'()*+,;={more}{wide}-]|%{HEX}{{2}})"

    future = rf"[vV]{HEX}+\.[\w.~!$&'()*+,;=:-]+"
    authority = rf"({character(':')}*@)?(\[({IPV6}|{future})\]|{character('')}*)(:\d*)?"
    path, scheme = character(":@/") + "*", "[a-zA-Z][a-zA-Z0-9+.-]*:"
    rooted = f"(//{authority}(/{path})?|/({character(':@')}{path})?)?"
    start = f"({scheme}){'?' * may_be_relative}{rooted}|{scheme}{character(':@')}{path}"
    if may_be_relative:
        start += f"|{character('@')}+(/{path})?"
    return rf"({start})(\?{character(':@/?')}*)?(#{character(':@/?')}*)?"


# RFC 6570 and RFC 6901.
_NAME = rf"(\w|%{HEX}{{2}})"
_VARIABLE = rf"{_NAME}(\.?{_NAME})*(:[1-9]\d{{0,3}}|\*)?"
_EXPRESSION = rf"\{{[+#./;?&=,!@|]?{_VARIABLE}(,{_VARIABLE})*\}}"
_POINTER = "(/([^~/]|~[01])*)*"

_PATTERNS = {
    "date": DATE,
    "time": _TIME,
    "date-time": f"{DATE}[Tt]{_TIME}",
    "duration": _DURATION,
    "email": _email(""),
    "idn-email": _email(WIDE),
    "hostname": _domain("", "{0,61}"),
    "idn-hostname": _domain(WIDE, "{0,61}"),
    "ipv4": IPV4,
    "ipv6": IPV6,
    "uri": _uri("", may_be_relative=False),
    "uri-reference": _uri("", may_be_relative=True),
    "iri": _uri(WIDE, may_be_relative=False),
    "iri-reference": _uri(WIDE, may_be_relative=True),
    "uri-template": rf"([!#$&-;=?-\[\]_a-z~{WIDE}]|%{HEX}{{2}}|{_EXPRESSION})*",
    "json-pointer": _POINTER,
    "relative-json-pointer": rf"(0|[1-9]\d*)(#|{_POINTER})",
    "uuid": rf"{HEX}{{8}}(-{HEX}{{4}}){{3}}-{HEX}{{12}}",
} | {
    f"uuid{n}": rf"{HEX}{{8}}-{HEX}{{4}}-{n}{HEX}{{3}}-[89abAB]{HEX}{{3}}-{HEX}{{12}}"
    for n in range(1, 9)
}
FORMATS = frozenset(_PATTERNS)


@functools.cache
def in_format(name: str) -> Automaton:
    return spelling(_PATTERNS[name], Budget(name))


def longest_in_format(name: str) -> float:
    return 253 if name.endswith("hostname") else math.inf
