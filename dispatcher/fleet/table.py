"""The live table of a running fleet: each worker, its agent and its ticket."""

import time
from collections.abc import Iterator

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dispatcher.fleet.placement import Placement
from dispatcher.presenting import inline
from dispatcher.run.attempt import Attempt
from dispatcher.run.crew import Crew
from dispatcher.run.member import Member
from events.times import roughly

_OTHER_LINES = 8


class Display(Live):
    """The table at the foot of the terminal, with the log scrolling above it."""

    def __init__(self) -> None:
        super().__init__(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def follow(self, crew: Crew) -> None:
        self.update(WorkerTable(crew))

    def log(self, line: str) -> None:
        self.console.print(Text.from_ansi(line), soft_wrap=True)


class WorkerTable:
    """Drawn from another thread, so it copies whatever the run may change."""

    def __init__(self, crew: Crew) -> None:
        self._crew = crew

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        crew = self._crew
        attempts = dict(crew.attempts)
        busy = {attempt.worker: member for member, attempt in attempts.items()}
        room = max(1, options.max_height - _OTHER_LINES)
        shown = list(dict.fromkeys([*busy, *range(min(room, crew.terms.workers))]))[:room]

        table = Table(box=box.SIMPLE_HEAD, expand=True, show_edge=False, pad_edge=False)
        for title in ("Worker", "Agent", "Placement", "Ticket", "Start", "For"):
            table.add_column(title, no_wrap=True, max_width=24)
        table.add_column("Title", no_wrap=True, ratio=1)
        for worker in sorted(shown):
            member = busy.get(worker)
            cells = _cells(member, attempts[member]) if member else [Text("idle", style="dim")]
            table.add_row(str(worker), *cells)
        yield Text()
        yield table
        for line in self._footer(len(shown), attempts):
            yield Text(inline(line), style="dim", no_wrap=True, overflow="ellipsis")

    def _footer(self, shown: int, attempts: dict[Member, Attempt]) -> Iterator[str]:
        crew = self._crew
        if crew.terms.workers > shown:
            yield f"and {crew.terms.workers - shown} more workers"
        others = [member for member in crew.members if member not in attempts]
        groups = {
            "Waiting for a worker": [m for m in others if m.activity == "queued" and not m.down],
            "Waiting for a ticket": [m for m in others if m.activity != "queued" and not m.down],
            "Down": [m for m in others if m.down],
        }
        for title, members in groups.items():
            if members:
                yield f"{title}: {', '.join(member.name for member in members)}"
        yield ", ".join(f"{count} {outcome}" for outcome, count in dict(crew.counts).items())


def _cells(member: Member, attempt: Attempt) -> list[Text]:
    claim = attempt.claim
    start = ("warm" if claim.warm else "cold") if claim.parent_id else ""
    return [
        Text(inline(member.name), style="bold"),
        Text(Placement(member.pin).affinity),
        Text(inline(claim.id)),
        Text(start, style="yellow" if claim.warm else "cyan"),
        Text(roughly(int((time.monotonic() - attempt.began) * 1000))),
        Text(inline(claim.title)),
    ]
