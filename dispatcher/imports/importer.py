"""Keeps a queue up with a backlog."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dispatcher.client.sync_client import Client
from dispatcher.imports.apply import SLICE_TICKETS, apply
from dispatcher.imports.backlog import Backlog, read_backlog
from dispatcher.imports.changes import Changes, changed_ids, compare
from dispatcher.imports.cycles import check_cycles
from dispatcher.imports.files import Input
from dispatcher.imports.links import Tree
from dispatcher.imports.matching import GONE
from dispatcher.imports.messages import within_memory
from dispatcher.imports.options import Options
from dispatcher.imports.paths import Paths, inputs_at
from dispatcher.imports.preview import Preview, Rehearsal
from dispatcher.imports.report import ImportReport, report_of
from dispatcher.imports.resolve import resolve
from dispatcher.progress import Progress, unseen
from events.errors import BadInput, Unreachable
from events.values import TERMINAL, TicketId
from projections.redis.stored import Stored

SETTLING_SECONDS = 5.0
"""How long a file that is being watched must stand still before it is taken as whole."""
_SAVING_SECONDS = 1.0


class Importer:
    """Imports files or folders, or `-` for stdin, as often as asked. Threads may share one.

    After the first `sync`, the queue is asked only about the tickets that changed in the files.
    """

    def __init__(
        self,
        client: Client,
        paths: Paths,
        options: Options | None = None,
        clock: Callable[[], float] = time.time,
        slice_tickets: int = SLICE_TICKETS,
    ) -> None:
        self._client, self._clock, self._slice = client, clock, slice_tickets
        self._sources = inputs_at(paths)
        self._options = options or Options()
        self._backlogs: dict[Input, Backlog] = {}
        self._changed_at = -SETTLING_SECONDS
        self._unreadable_at: float | None = None
        self._tree: Tree | None = None  # as the queue has it
        self._is_stale = True
        self._postponed: list[TicketId] = []
        self._cycles: list[str] = []
        self._told: set[str] = set()
        self._lock = threading.Lock()

    @property
    def paths(self) -> list[Path]:
        return [source.path for source in self._sources if source.path is not None]

    @property
    def unsettled(self) -> bool:
        """Whether a file has just lost tasks or its sense, and may yet be whole again."""
        if self._unreadable_at is not None:
            return self._clock() - self._unreadable_at < SETTLING_SECONDS
        return self._tree is not None and _is_in_doubt(self._tree)

    def sync(self, progress: Progress = unseen) -> ImportReport:
        """Bring in what changed at the source. Each note is given once.

        A fault in a file raises `BadInput`, with nothing changed.
        """
        with self._lock, within_memory():
            tree, changes, report = self._prepare()
            self._tree, self._is_stale = None, True  # until the changes have been sent
            now = int(self._clock() * 1000)
            try:
                apply(changes, self._client.send, report, progress, now, self._slice, overlap=True)
            except Unreachable as error:
                hint = f"{error.hint} Then import again: it goes on from where it stopped."
                raise Unreachable(error.code, error.message, hint.strip()) from None
            if not report.faults:
                self._tree, self._is_stale, self._postponed = tree, False, changes.postponed
            self._told.update(report.notes)
            return report

    def dry_run(self, progress: Progress = unseen) -> Preview:
        """What `sync` would report, and how the tickets would then stand."""
        with self._lock, within_memory():
            tree, changes, report = self._prepare()
            rehearsal = self._client.read(lambda at, seen: Rehearsal(at.log.records(), seen.now))
            return rehearsal.preview(tree, changes, report, progress)

    def _prepare(self) -> tuple[Tree, Changes, ImportReport]:
        try:
            self._read()
            prepared = self._client.read(lambda stored, _: self._plan(stored))
        except BadInput:
            self._unreadable_at = self._unreadable_at or self._clock()
            raise
        self._unreadable_at = None
        return prepared

    def _read(self) -> None:
        now = self._clock()
        options = replace(self._options, now=int(now * 1000))
        for source in self._sources:
            is_new = not source.contents
            if source.reload(now):
                self._backlogs.pop(source, None)
                self._changed_at = self._changed_at if is_new else now
            if source not in self._backlogs or self._backlogs[source].stale_at <= options.now:
                self._backlogs[source], self._is_stale = read_backlog(source, options), True

    def _plan(self, stored: Stored) -> tuple[Tree, Changes, ImportReport]:
        before = self._tree if stored.summary.seq else None
        settled = self._clock() - self._changed_at >= SETTLING_SECONDS
        if before is None or self._is_stale or _is_overtaken(before, stored, settled):
            tree = self._resolve(stored, settled)
            ids = changed_ids(tree, before)
            if before is None or _rewires(ids, tree, before):
                self._cycles = check_cycles(tree)
            if before is not None:
                _check_no_new_stump(tree, before)
        else:
            tree, ids = before, []
        postponed = set(filter(tree.mentions, self._postponed))
        changes = compare(tree, [*ids, *postponed.difference(ids)], stored)
        if before is not None:  # a run's plan may never be ticked, so only a change is news
            changes.stay_finished = [
                id for id in changes.stay_finished if _is_renewed(id, tree, before)
            ]
        report = report_of(tree, changes, self._cycles)
        report.notes = [note for note in report.notes if note not in self._told]
        return tree, changes, report

    def _resolve(self, stored: Stored, settled: bool) -> Tree:
        backlogs = [self._backlogs[source] for source in self._sources]
        tree = resolve(backlogs, stored, self._options, settled)
        if self._tree is None and tree.withdrawn and self._is_being_saved():
            return resolve(backlogs, stored, self._options, settled=False)
        return tree

    def _is_being_saved(self) -> bool:
        """A first reading has not watched the files, so it gives a fresh one a moment."""
        age = self._clock() - max(source.written_at for source in self._sources)
        if not 0 <= age < _SAVING_SECONDS:
            return False
        time.sleep(_SAVING_SECONDS - age)
        return any(source.has_changed() for source in self._sources)


def _is_in_doubt(tree: Tree) -> bool:
    """Whether a settled reading would change anything."""
    last = (tree.tickets[each.unterminated] for each in tree.backlogs if each.unterminated)
    origins = (ticket.origin for ticket in (*tree.withdrawn.values(), *last))
    return any(origin and 0 < origin.missed < GONE for origin in origins)


def _is_overtaken(tree: Tree, stored: Stored, settled: bool) -> bool:
    """Whether the same files now mean something else: a dropped link may lead somewhere."""
    dropped = [*tree.dropped_parents.values(), *tree.dropped_blockers]
    deleted = [backlog.deleted for backlog in tree.backlogs]
    return (settled and _is_in_doubt(tree)) or bool(
        set(stored.fetch_tickets(dropped)).difference(*deleted)
    )


def _is_renewed(id: TicketId, tree: Tree, before: Tree) -> bool:
    """Whether a task was unticked or reworded, so that its author may expect it to run."""
    old = before.tickets.get(id)
    return old is not None and (old.status in TERMINAL or old.title != tree.tickets[id].title)


def _rewires(ids: list[TicketId], tree: Tree, before: Tree) -> bool:
    """Whether these changes can make or break a cycle. To finish a ticket makes none."""
    pairs = ((before.tickets.get(id), tree.tickets[id]) for id in ids if id in tree.tickets)
    return any(
        old is None or old.status in TERMINAL or (old.parent, old.after) != (new.parent, new.after)
        for old, new in pairs
    )


def _check_no_new_stump(tree: Tree, before: Tree) -> None:
    for backlog in tree.backlogs:
        if (id := backlog.unterminated) in backlog.cut_off and id not in before.tickets:
            cause = "The last row has too few cells and no line break, as if half-written."
            raise backlog.fault(id, cause, "If the file is whole, end it with a new line.")
