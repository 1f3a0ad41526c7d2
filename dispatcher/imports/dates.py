"""Dates as trackers and spreadsheets write them. One without a zone is taken as UTC."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache, cached_property

from dispatcher.imports.messages import quoted, unreadable
from dispatcher.imports.options import DateOrder
from dispatcher.imports.synonyms import MONTHS
from dispatcher.imports.words import keyword, one_line
from events.errors import BadInput
from events.times import as_millis
from events.values import Millis

_NUMERIC = re.compile(r"\s*(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{4}|\d\d)\b")
_CLOCK = re.compile(
    r"(?<![\d:+])(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?\s*(?:\([^()]*\))?$",
    re.IGNORECASE,
)
_LONGEST = 100
_DAY = 86_400_000
_SPREADSHEET_1970 = 25_569
_ORDER_HINT = "Say which with --date-order day-first or --date-order month-first."


class Dates:
    """Reads the dates of one file, all with the same order of day and month."""

    def __init__(self, order: DateOrder | None, evidence: Callable[[], Iterable[str]]) -> None:
        self._given = order
        self._evidence = evidence
        self._midnight = cache(self._read_day)  # dateutil is slow, and a file has few days

    def read(self, text: str) -> Millis:
        if text[:9].isdigit():  # Unix time, which can pass for an ISO date without its dashes
            return self._read_spelled(text.strip())
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            return self._read_spelled(text.strip())
        return as_millis(time if time.tzinfo else time.replace(tzinfo=UTC))

    def _read_spelled(self, text: str) -> Millis:
        try:
            if len(text) > _LONGEST:
                raise ValueError(text)
            if clock := _CLOCK.search(text):
                return self._midnight(text[: clock.start()].rstrip("T, ")) + _time_of_day(clock)
            if re.fullmatch(r"\d{5,}([.,]\d+)?", text) and len(text) != len("20260225"):
                return _from_number(float(text.replace(",", ".")))
            return self._midnight(text)
        except (ValueError, OverflowError):
            order = f"a {self._given} date" if self._given else "a date"
            raise unreadable(order, text, "Write it like 2026-02-25 14:54.") from None

    def _read_day(self, text: str) -> Millis:
        if ":" in text:  # a time that `_CLOCK` did not take, as in a zone known only by its name
            raise ValueError(text)
        if numeric := _NUMERIC.fullmatch(text):
            day, month, year = numeric.groups()
            if int(day) != int(month) and self._order_for(text) == "month-first":
                day, month = month, day
            pattern = "%d %m %Y" if len(year) == 4 else "%d %m %y"
            return as_millis(
                datetime.strptime(f"{day} {month} {year}", pattern).replace(tzinfo=UTC)
            )
        return _named_day(text)

    def _order_for(self, text: str) -> DateOrder:
        if self._given:
            return self._given
        if len(self._proofs) == 1:
            return next(iter(self._proofs))
        if self._proofs:
            both = " and ".join(f"{quoted(date)} is {way}" for way, date in self._proofs.items())
            raise BadInput("bad_input", f"The dates disagree: {both}.", "Write them all one way.")
        cause = f"In the date {quoted(text)} the day and the month could be swapped."
        raise BadInput("ambiguous_date", cause, _ORDER_HINT)

    @cached_property
    def _proofs(self) -> dict[DateOrder, str]:
        """For each order, a date in the file that can be read no other way."""
        proofs: dict[DateOrder, str] = {}
        for date in filter(None, map(_NUMERIC.match, self._evidence())):
            first, second = int(date[1]), int(date[2])
            if first > 12 or second > 12:
                proofs.setdefault("day-first" if first > 12 else "month-first", date[0])
        return proofs


def _time_of_day(clock: re.Match[str]) -> Millis:
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = clock.groups("0")
    hour, minute, second = int(hours), int(minutes), float(seconds)
    if hour > 23 or minute > 59 or second >= 61:
        raise ValueError(clock[0])
    if half != "0":
        hour = hour % 12 + (12 if half in "pP" else 0)
    # dateutil would read JavaScript's `GMT+0100` the POSIX way, as an hour behind.
    ahead = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return (hour * 60 + minute - ahead) * 60_000 + round(second * 1000)


def _named_day(text: str) -> Millis:
    """A day with its month in letters, or its year first."""
    from dateutil.parser import parse

    text = one_line(text)
    if not re.search(r"[^\W\d]{3}|^\d{4}", text):
        raise ValueError(text)
    text = re.sub(r"[^\W\d]+\.?", lambda word: MONTHS.get(keyword(word[0]), word[0]), text)
    # dateutil fills gaps from the default, so two defaults show whether there were any.
    day, again = (parse(text, default=datetime(n, n - 2000, n - 2000)) for n in (2001, 2003))
    if day != again:
        raise ValueError(text)
    return as_millis(day.replace(tzinfo=UTC))


def _from_number(number: float) -> Millis:
    """A spreadsheet's count of days, Unix seconds or milliseconds: the ranges are far apart."""
    if number < 100_000:
        return round((number - _SPREADSHEET_1970) * _DAY / 1000) * 1000
    return round(number * 1000 if number < 1e11 else number)
