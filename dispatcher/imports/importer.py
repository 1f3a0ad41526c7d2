"""Keeps a queue up with one backlog."""

import threading
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dispatcher.client.sync_client import Client
from dispatcher.imports import report as reports
from dispatcher.imports.backlog import Backlog, read_backlog
from dispatcher.imports.files import BacklogFile, naming
from dispatcher.imports.planner import Plan, Planner
from dispatcher.imports.preview import NewlyReady, Rehearsal
from dispatcher.imports.report import Report
from dispatcher.imports.rows import Options, wall_clock
from dispatcher.imports.slices import cut
from dispatcher.progress import Progress, unseen
from dispatcher.redis import Probe
from events.errors import Unreachable
from events.replies import Imported
from events.requests import Import
from projections.redis.stored import Stored


class Importer:
    """Imports a file, or `-` for stdin, as often as asked. Threads may share one.

    While the file stays the same, a `sync` costs only what has happened in the queue since.
    """

    def __init__(self, client: Client, path: str | Path, options: Options | None = None) -> None:
        self._client = client
        self._file = BacklogFile(path)
        self._options = options or Options()
        self._backlog: Backlog | None = None
        self._planner: Planner | None = None
        self._lock = threading.Lock()

    def sync(self, progress: Progress = unseen) -> Report:
        """Bring in what changed at the source, and open what no longer has to wait.

        A fault in the file raises `BadInput`, with nothing changed.
        """
        with self._lock:
            planner, plan, report = self._prepare()
            try:
                _send(planner.backlog, plan, report, self._client.send, progress)
            except Unreachable as error:
                hint = f"{error.hint} Then import again: it goes on from where it stopped."
                raise Unreachable(error.code, error.message, hint.strip()) from None
            # A planner takes its plan as carried out, so only now may it be used again.
            self._planner = None if report.faults else planner
            return report

    def dry_run(self, progress: Progress = unseen) -> tuple[Report, list[NewlyReady]]:
        """What `sync` would report, and the tickets that it would make ready."""
        with self._lock:
            planner, plan, report = self._prepare()
            if not plan.tickets and not plan.stranded:
                return report, []
            rehearsal = self._client.read(lambda stored, seen: Rehearsal(stored, seen.now))
            _send(planner.backlog, plan, report, rehearsal.send, progress)
            return report, rehearsal.newly_ready()

    def _prepare(self) -> tuple[Planner, Plan, Report]:
        with naming(self._file.name):
            backlog = self._read()

            def plan(stored: Stored, _: Probe) -> tuple[Planner, Plan, Report]:
                planner, self._planner = self._planner, None
                if planner and planner.backlog is backlog and (news := planner.since_last(stored)):
                    return planner, news, reports.begin(planner, news, with_notes=False)
                planner = Planner(backlog, stored)
                whole = planner.everything(stored)
                return planner, whole, reports.begin(planner, whole, with_notes=True)

            return self._client.read(plan)

    def _read(self) -> Backlog:
        now = wall_clock()
        if self._file.reload() or (self._backlog and self._backlog.stale_at <= now):
            self._backlog = None
        if self._backlog is None:
            self._backlog = read_backlog(self._file.data, replace(self._options, now=now))
        return self._backlog


def _send(
    backlog: Backlog,
    plan: Plan,
    report: Report,
    ask: Callable[[Import], Imported],
    progress: Progress,
) -> None:
    sent = 0
    for request in cut(plan):
        cancelled = sum(t.id in backlog.deleted for t in request.tickets) if backlog.deleted else 0
        report.count(ask(request), cancelled)
        sent += len(request.tickets)
        progress("Importing", sent, len(plan.tickets))
