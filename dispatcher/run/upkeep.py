"""What a run does beside its tickets: import the backlog, sweep contexts, watch for outages."""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from dispatcher.client.claim import kept_lease
from dispatcher.client.sync_client import Client
from dispatcher.client.transport.link import Link
from dispatcher.run.patience import patiently
from dispatcher.run.remaining import Outlook, leftovers, live_pairs
from dispatcher.run.terms import Happening, Leftover, Listener, Terms
from dispatcher.run.workload import Workload, count_ready
from dispatcher.run.workspace import Workspace
from events.errors import BadInput, Refused, Unreachable
from events.requests import Ping
from events.values import Filters

if TYPE_CHECKING:
    from dispatcher.imports.importer import Importer

_SWEEP_EVERY = 10.0
_COUNT_EVERY = 5.0
_OUTAGE_AFTER = 2.0
_IDLE_LOOK_EVERY = 2.0


class Upkeep:
    """Its client is the operator's, and gives up soon: what fails here is tried again later."""

    def __init__(self, terms: Terms, tell: Listener) -> None:
        self._terms, self._tell = terms, tell
        self._held = contextlib.ExitStack()
        self._client = self._held.enter_context(Client(terms.url, terms.queue, "", "", ""))
        link = self._client.session.link
        self.workspace = Workspace(link.server, link.keys.queue)
        self._outlook = Outlook()
        self._importer: Importer | None = None
        self._last_notices: dict[str, str] = {}

    def prepare(self) -> float:
        """Reach the queue and import the backlog, or fail. Returns the lease to claim with."""
        client, terms = self._client, self._terms
        client.send(Ping())
        self._reserve_directory()
        if terms.backlog is not None:
            from dispatcher.imports.importer import Importer  # slow to load

            self._importer = Importer(client, terms.backlog, terms.reading)
            self._import()
        return client.run(kept_lease(client.session, terms.lease))

    async def import_again(self) -> None:
        if self._importer is not None:
            await patiently(lambda: asyncio.to_thread(self._import_again))

    async def is_drained(self, wanted: Collection[Filters]) -> bool:
        """Whether nothing wanted is ready, held or resting, even after a last import."""
        return await patiently(lambda: asyncio.to_thread(self._is_drained, wanted))

    async def keep_looking(self, wanted_while_idle: Callable[[], Collection[Filters]]) -> None:
        """An idle run says why, and imports: other agents and edits to the file open work too."""

        def look() -> None:
            if (wanted := wanted_while_idle()) and self._is_drained(wanted):
                self._notice("waiting", f"Waiting for new tickets.{self._passed_over()}")

        await self._repeat(look, _IDLE_LOOK_EVERY)

    def leftovers(self) -> list[Leftover]:
        return self._client.read(lambda stored, seen: leftovers(stored, seen.now))

    def sweep(self) -> None:
        read = self._client.read
        with contextlib.suppress(Unreachable, OSError):
            self.workspace.sweep(lambda: read(lambda stored, seen: live_pairs(stored, seen.now)))

    async def keep_sweeping(self) -> None:
        await self._repeat(self.sweep, _SWEEP_EVERY)

    async def keep_counting(self, workload: Workload) -> None:
        def count() -> None:
            lanes = workload.lanes
            workload.ready = self._client.read(lambda at, seen: count_ready(at, lanes, seen.now))

        await self._repeat(count, max(_COUNT_EVERY, len(workload.lanes) / 10))

    async def report_outages(self, link: Link) -> None:
        away = False
        while True:
            was_served = link.leader is not None
            await asyncio.sleep(_OUTAGE_AFTER)
            if link.leader is not None and away:
                away = False
                self._notice("outage", "The queue is back.")
            elif link.leader is None and not (was_served or away):
                away = True
                outage = link.unreachable("Commands go on, and the run waits for it.")
                self._notice("outage", outage.message)

    def close(self) -> None:
        self._held.close()

    async def _repeat(self, chore: Callable[[], None], pause: float) -> None:
        """Tickets do not depend on a chore, so no fault in one may end the run."""
        while True:
            try:
                await asyncio.to_thread(chore)
            except Unreachable:
                pass
            except Exception as error:
                self._notice("fault", f"The run goes on after a fault in its upkeep: {error!r}")
            await asyncio.sleep(pause)

    def _reserve_directory(self) -> None:
        """Every run has a worker 0, so two that overlap at all are likely to overlap there."""
        directory = self._terms.directory(0)
        alone = self._held.enter_context(self.workspace.reserving("directory", str(directory)))
        if not alone and self._terms.worker_dir != ".":
            advice = "Give this one its own with --worker-dir, or they may edit the same files."
            self._notice("directory", f"Another run is working in {directory}. {advice}")

    def _is_drained(self, wanted: Collection[Filters]) -> bool:
        awaited = self._awaited(wanted)
        if awaited is None and self._importer is not None:
            self._import_again()
            awaited = self._awaited(wanted)
        if awaited:
            self._notice("waiting", awaited)
        return awaited is None

    def _awaited(self, wanted: Collection[Filters]) -> str | None:
        return self._client.read(lambda at, seen: self._outlook.awaited(at, wanted, seen.now))

    def _passed_over(self) -> str:
        """A misspelt label would otherwise look like an empty queue all night."""
        ready = self._client.read(lambda stored, _: stored.summary.counts.get("ready", 0))
        return " Some are ready, but none passes this run's filters." if ready else ""

    def _import_again(self) -> None:
        """The file may be half-written just now, which must not end a night's work."""
        try:
            self._import()
        except (BadInput, Refused) as error:
            self._notice("backlog", f"The backlog was not imported again: {error}")

    def _import(self) -> None:
        assert self._importer is not None
        report = self._importer.sync()
        if report.added or report.updated:
            text = f"Imported the backlog: {report.added} added, {report.updated} updated."
            for line in (text, *report.notes):
                self._tell(Happening("notice", line))
        if report.faults:
            self._notice("backlog", f"Not imported: {'; '.join(report.faults)}")

    def _notice(self, topic: str, text: str) -> None:
        if text != self._last_notices.get(topic):
            self._last_notices[topic] = text
            self._tell(Happening("notice", text))
