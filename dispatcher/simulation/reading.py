"""A backlog file as the simulator and the demo need it."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from dispatcher.imports import Options, read_tickets
from dispatcher.imports.options import DateOrder
from events.values import SourceTicket


class Reader(Struct, frozen=True):
    """`warn` hears of a parent that leads nowhere, since its children then count as loose."""

    date_order: DateOrder | None = None
    warn: Callable[[str], None] = lambda _: None

    def tickets(self, path: Path) -> list[SourceTicket]:
        return read_tickets(path, Options(date_order=self.date_order), self.warn)


QUIETLY = Reader()
