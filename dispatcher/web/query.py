"""The parameters of one request from the page."""

from collections.abc import Mapping
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from events.errors import BadInput

ROWS = 10
_MOST_ROWS = 2000


class Query(dict[str, str]):
    """The parameters of an address. An empty one is as good as none."""

    def __init__(self, parameters: Mapping[str, str]) -> None:
        super().__init__({name: value for name, value in parameters.items() if value})

    def number(self, name: str) -> int | None:
        try:
            return int(self[name]) if name in self else None
        except ValueError:
            raise BadInput("bad_input", f"{name}={self[name]} is not a number.") from None

    def rows(self, name: str) -> int:
        """How much of the list with this name to give."""
        return max(1, min(self.number(name) or ROWS, _MOST_ROWS))

    def zone(self) -> tzinfo | None:
        """The reader's. A server may not know every name that a browser has for one."""
        if (minutes := self.number("offset")) is None:
            return None
        try:
            return ZoneInfo(self.get("zone", ""))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return timezone(timedelta(minutes=max(-1439, min(minutes, 1439))))
