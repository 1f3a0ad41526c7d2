"""A backlog file as the simulator and the demo need it."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports.backlog import read_backlog
from dispatcher.imports.files import BacklogFile, naming
from dispatcher.imports.rows import DateOrder, Options, some
from dispatcher.imports.tree import arrange, lineage
from events.values import SourceTicket


class Reader(Struct, frozen=True):
    """`warn` hears of a parent that leads nowhere, since its children then count as loose."""

    date_order: DateOrder | None = None
    warn: Callable[[str], None] = lambda _: None

    def tickets(self, path: Path) -> list[SourceTicket]:
        file = BacklogFile(path)
        with naming(file.name):
            file.reload()
            backlog = read_backlog(file.data, Options(date_order=self.date_order))
            tree = arrange(backlog, outside={})
        if dropped := tree.dropped_parents:
            names = some(f"{parent} (of {id})" for id, parent in dropped.items())
            self.warn(f"Dropped parents that are not in {file.name}: {names}.")

        def after(id: str) -> tuple[str, ...]:
            named = dict.fromkeys(map(backlog.resolve, backlog.blockers.get(id, ())))
            known = (each for each in named if each in tree.parents)
            return tuple(each for each in known if id not in lineage(each, tree.parents))

        return [replace(ticket, after=after(id)) for id, ticket in tree.tickets.items()]


QUIETLY = Reader()
