"""Tells a mistyped name of a task from ordinary words, as in `(after lunch)`."""

import re
from bisect import bisect
from collections.abc import Iterable
from difflib import get_close_matches

from dispatcher.imports.readers.wording import numbered
from dispatcher.imports.words import keyword, without_after

_NEIGHBOURS = 25
_LIKENESS = 0.8


class Titles:
    """A slip leaves a name's start or its end alone, so only such neighbours are compared."""

    def __init__(self, titles: Iterable[str]) -> None:
        self._titles = {name: title for title in titles for name in _names(title)}
        self._by_start = sorted(self._titles)
        self._by_end = sorted(name[::-1] for name in self._titles)

    def close_to(self, written: str) -> str | None:
        """The title that this almost spells, or of which it is the first words."""
        name = _spelled(written)
        near = _around(name, self._by_start) + [n[::-1] for n in _around(name[::-1], self._by_end)]
        found = get_close_matches(name, near, n=1, cutoff=_LIKENESS)
        found += (each for each in near if " " in name and each.startswith(name + " "))
        return self._titles[found[0]] if found else None


def is_only_a_number(written: str) -> bool:
    """`9`, `Task 9` and `T009` can be nothing but the names of tasks."""
    number = numbered(written)
    return number is not None and not number.rest


def _names(title: str) -> set[str]:
    title = without_after(title)
    number = numbered(title)
    return {_spelled(title), _spelled(number.rest if number else "")} - {""}


def _spelled(name: str) -> str:
    return " ".join(re.findall(r"\w+", keyword(name)))


def _around(name: str, names: list[str]) -> list[str]:
    at = bisect(names, name)
    return names[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]
