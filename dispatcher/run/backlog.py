"""`--backlog`: keeping the queue up with a file while a run works it."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from dispatcher.client.sync_client import Client
from dispatcher.run.options import RunOptions
from events.errors import BadInput, Refused, Unreachable

if TYPE_CHECKING:
    from dispatcher.imports.importer import Importer

_TRACKERS = ("beads", "Jira", "Linear", "GitHub", "plain")


class Backlog:
    """With no file named, it does nothing."""

    def __init__(self, options: RunOptions, notice: Callable[[str, str | None], None]) -> None:
        self.format = ""
        self._options, self._notice = options, notice
        self._importer: Importer | None = None

    @property
    def paths(self) -> list[Path]:
        return getattr(self._importer, "paths", [])

    @property
    def is_plan(self) -> bool:
        """A plan has an end, where a tracker may always get more work."""
        return self.format not in ("", *_TRACKERS)

    def open(self, client: Client) -> None:
        """The first import. A fault in the file ends the run."""
        if self._options.backlog:
            from dispatcher.imports.importer import Importer  # slow to load

            self._importer = Importer(client, self._options.backlog, self._options.reading)
            self._import(self._importer, self._notice)

    async def sync(self) -> bool:
        """Returns False if there may be more to import in a moment.

        The file may be half-written just now, which must not end a night's work.
        """
        if self._importer is None:
            return True
        loop = asyncio.get_running_loop()

        def notice(text: str, topic: str | None) -> None:
            loop.call_soon_threadsafe(self._notice, text, topic)

        try:
            await asyncio.to_thread(self._import, self._importer, notice)
        except (BadInput, Refused) as error:
            self._notice(f"The backlog was not imported again: {error}", "backlog")
        except Unreachable:
            return False
        return not getattr(self._importer, "unsettled", False)

    def _import(self, importer: "Importer", notice: Callable[[str, str | None], None]) -> None:
        report = importer.sync()
        self.format = report.format
        if report.added or report.updated:
            text = f"Imported the backlog: {report.added} added, {report.updated} updated."
            for line in (text, *report.notes):
                notice(line, None)
        if report.faults:
            notice(f"Not imported: {'; '.join(report.faults)}", "backlog")
