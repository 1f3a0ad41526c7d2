"""When two titles, or two bodies, count as the same."""

import hashlib
import re
from functools import lru_cache

from projections.fold.source import digest

_CODE_OR_EMPHASIS = re.compile(r"(`[^`]*`)|(?<![\w*~])[*_~]++(?=\S)|(?<=[^\s*_~])[*_~]++(?!\w)")
# A bare number belongs to the title: "404 page" is not "500 page".
_LEADING_NUMBER = re.compile(
    r"(?:(?:phase|stage|step|(?:sub-?)?task) \d+(?:\.\d+[a-z]?)*|\d+(?:\.\d+[a-z]?)+"
    r"|\d+(?=[.):]| [-\u2013\u2014] ))"
    r"(?:[.):]| [-\u2013\u2014])? "
)
_BOX = re.compile(r"\[[ xX]\]")
_SHARED_PROSE = re.compile(r"^## From the plan$", re.MULTILINE)


@lru_cache(maxsize=1 << 16)  # an import asks about each title four times
def plain_title(title: str) -> str:
    """Without case, repeated spaces, emphasis marks, a leading number or a final full stop."""
    plain = " ".join(_CODE_OR_EMPHASIS.sub(r"\1", title).casefold().split())
    if number := _LEADING_NUMBER.match(plain):
        plain = plain[number.end() :]
    return plain.removesuffix(".") or title


def title_digest(title: str) -> str:
    return short_digest(plain_title(title).encode())


def short_digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=4).hexdigest()


def own_text(body: str) -> str:
    """What a body says of its task: not its layout, its ticks, or the prose that all tasks get."""
    return " ".join(_BOX.sub("[]", _SHARED_PROSE.split(body, 1)[0]).split()) if body else ""


def same_text(said: str, body: str) -> bool:
    """`said` is only a digest if an operator has since overwritten the ticket's body."""
    return said == body or own_text(said) == own_text(body) or said == digest(body)
