"""`--backlog`: keeping the queue up with a file while a run works it."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dispatcher.client.claim import HOPELESS
from dispatcher.client.sync_client import Client
from dispatcher.imports.formats import TRAITS
from dispatcher.imports.options import Options
from dispatcher.run.config import Config
from events.attempts import NewTicket
from events.errors import BadInput, Refused, Unreachable

if TYPE_CHECKING:
    from dispatcher.git.changes import PlanEdit
    from dispatcher.imports.importer import Importer
    from dispatcher.imports.report import ImportReport

_PAUSE = 0.25


class Backlog:
    """With no file named, it does nothing."""

    def __init__(self, config: Config, notice: Callable[[str, str | None], None]) -> None:
        self.paths: list[Path] = []
        self.plans: tuple[str, ...] = ()  # as the queue names them
        self.format = ""
        self.is_plan = False  # a plan has an end, where a tracker may always get more work
        self._config, self._notice = config, notice
        self._importer: Importer | None = None
        self._importing = asyncio.Lock()

    def open(self, client: Client) -> None:
        """The first import. A fault in the file ends the run."""
        if self._config.backlog:
            from dispatcher.imports.importer import Importer  # slow to load

            self._importer = Importer(
                client,
                self._config.backlog,
                self._config.reading,
                agents_can_edit=not self._config.land,
            )
            report = self._importer.sync()
            self.paths, self.format = self._importer.paths, report.format
            self.plans = self._importer.plans
            self.is_plan = TRAITS[report.format].plan
            self._tell_of(report)

    async def sync(self) -> bool:
        """Returns False if there may be more to import in a moment.

        The file may be half-written just now, which must not end a night's work.
        """
        if self._importer is None:
            return True
        try:
            async with self._importing:
                self._tell_of(await asyncio.to_thread(self._importer.sync))
        except (BadInput, Refused) as error:
            self._notice(f"The backlog was not imported again: {error}", "backlog")
        except Unreachable as error:
            if error.code in HOPELESS:
                raise
            return False
        return not self._importer.unsettled

    async def sync_whole(self) -> None:
        """Wait out a file that is being saved, and a queue that is away."""
        while not await self.sync():
            await asyncio.sleep(_PAUSE)

    def added_in(self, edits: "Sequence[PlanEdit]", paths: Sequence[str]) -> list[NewTicket]:
        """The tasks that these edits add. `paths` are the backlog's, as git names them."""
        if not edits:
            return []
        from dispatcher.imports.additions import added_tasks

        options, added = self._config.reading or Options(), list[NewTicket]()
        for path in paths:
            within = [each for each in edits if each.path.startswith(f"{path}/")]
            before = {e.path[len(path) + 1 :]: e.before for e in within if e.before is not None}
            after = {e.path[len(path) + 1 :]: e.after for e in within if e.after is not None}
            if after:
                added += added_tasks(path, before, after, options)
            for edit in edits:
                if edit.path == path and edit.after:
                    added += added_tasks(path, edit.before or b"", edit.after, options)
        return added

    def _tell_of(self, report: "ImportReport") -> None:
        if report.added or report.updated:
            text = f"Imported the backlog: {report.added} added, {report.updated} updated."
            self._notice(text, None)
        for note in report.notes:
            self._notice(note, None)
        if report.faults:
            self._notice(f"Not imported: {'; '.join(report.faults)}", "backlog")
