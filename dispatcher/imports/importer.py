"""Keeps a queue up with a backlog."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dispatcher.client.sync_client import Client
from dispatcher.imports.apply import SLICE_TICKETS, apply
from dispatcher.imports.backlog import Backlog, read_backlog
from dispatcher.imports.changes import Changes, changed_ids, compare
from dispatcher.imports.cycles import check_cycles
from dispatcher.imports.files import Input, StillChanging
from dispatcher.imports.links import Tree
from dispatcher.imports.messages import within_memory
from dispatcher.imports.options import Options
from dispatcher.imports.paths import Paths, inputs_at
from dispatcher.imports.preview import Preview, Rehearsal
from dispatcher.imports.remarks import notes_of, remarks_on, requests_for
from dispatcher.imports.report import ImportReport, report_of
from dispatcher.imports.resolve import resolve
from dispatcher.progress import Progress, unseen
from events.errors import BadInput, Unreachable
from events.replies import Imported
from events.requests import Import, RemarkOnPlan
from events.values import TERMINAL, Remark, TicketId
from projections.redis.stored import Stored

STILL_SECONDS = 1.0
"""How long a file that was edited must stand still before it is read again."""
FIRST_STILL_SECONDS = 0.25  # less than warp takes to start, so nobody waits for it
_FIRST_WAITS = 40
_REFUSAL_CHARACTERS = 2000


class _Prepared(NamedTuple):
    tree: Tree
    changes: Changes
    report: ImportReport
    remarks: list[RemarkOnPlan]


class Importer:
    """Imports files or folders, or `-` for stdin, as often as asked. Threads may share one.

    After the first `sync`, the queue is asked only about the tickets that changed in the files.
    The files stay those of the branch that was checked out then.
    """

    def __init__(
        self,
        client: Client,
        paths: Paths,
        options: Options | None = None,
        clock: Callable[[], float] = time.time,
        slice_tickets: int = SLICE_TICKETS,
        sleep: Callable[[float], None] = time.sleep,
        agents_can_edit: bool = False,
    ) -> None:
        self.unsettled = False
        """Whether the last `sync` passed over a file that somebody was still writing."""
        self._client, self._slice = client, slice_tickets
        self._clock, self._sleep, self._agents_can_edit = clock, sleep, agents_can_edit
        self._sources = inputs_at(paths)
        self._options = options or Options()
        self._backlogs: dict[Input, Backlog] = {}
        self._names: dict[Input, str] = {}
        self._last_read = self._sources[0]
        self._other_branches: dict[Input, str] = {}
        self._report: ImportReport | None = None  # of the last import
        self._refusal: RemarkOnPlan | None = None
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
    def plans(self) -> tuple[str, ...]:
        """The plans that it feeds, by the names in `Origin.plan`. The first `sync` finds them."""
        return tuple(dict.fromkeys(self._names.values()))

    def sync(self, progress: Progress = unseen) -> ImportReport:
        """Bring in what changed at the source, once that stands still. Each note is given once.

        A fault in a file raises `BadInput`, with no ticket changed.
        """
        with self._lock, within_memory():
            try:
                tree, changes, report, remarks = self._prepare()
            except StillChanging:
                assert self._report is not None
                last, self.unsettled = self._report, True
                rows = last.added + last.updated + last.unchanged
                return ImportReport(unchanged=rows, skipped=last.skipped, format=last.format)
            except BadInput as error:
                self._record_refusal(error)
                raise
            self._tree, self._is_stale = None, True  # until the changes have been sent
            now = int(self._clock() * 1000)
            try:
                for request in remarks:  # first, as the next import would find no reason for them
                    self._client.send(request)
                apply(changes, self._send, report, progress, now, self._slice, overlap=True)
            except Unreachable as error:
                hint = f"{error.hint} Then import again: it goes on from where it stopped."
                raise Unreachable(error.code, error.message, hint.strip()) from None
            if not report.faults:
                self._tree, self._is_stale, self._postponed = tree, False, changes.postponed
            self._report, self._refusal = report, None
            self._told.update(report.notes)
            return report

    def dry_run(self, progress: Progress = unseen) -> Preview:
        """What `sync` would report, and how the tickets would then stand."""
        with self._lock, within_memory():
            self._read_patiently()
            tree, changes, report, _remarks = self._client.read(lambda at, _: self._plan(at))
            rehearsal = self._client.read(lambda at, seen: Rehearsal(at.log.records(), seen.now))
            return rehearsal.preview(tree, changes, report, progress)

    def _send(self, request: Import) -> Imported:
        caller = self._client.session.identity.optional_caller
        sent = replace(request, caller=caller, agents_can_edit=self._agents_can_edit)
        answer: Imported = self._client.send(sent)
        return answer

    def _prepare(self) -> _Prepared:
        self.unsettled = False
        if self._report is None:
            self._read_patiently()
        else:
            self._read(STILL_SECONDS)
        return self._client.read(lambda stored, _: self._plan(stored))

    def _record_refusal(self, error: BadInput) -> None:
        """Whoever starts an import sees its fault. Nobody watches a run when the plan is edited."""
        if self._report is not None:
            remark = Remark(
                "refused", f"{error.message} {error.hint}".strip()[:_REFUSAL_CHARACTERS]
            )
            request = RemarkOnPlan(self._names[self._last_read], (remark,))
            if request != self._refusal:
                self._client.send(request)
                self._refusal = request

    def _read_patiently(self) -> None:
        """There is no earlier reading to go on with."""
        for _ in range(_FIRST_WAITS):
            try:
                return self._read(FIRST_STILL_SECONDS)
            except StillChanging as changing:
                name = str(changing)
        raise BadInput("bad_input", f"{name} keeps changing.", "Try again once it is written.")

    def _read(self, still_seconds: float) -> None:
        for source in self._sources:
            source.stand_still(still_seconds, self._clock(), self._sleep)
            now = self._clock()
            if not self._is_on_another_branch(source):
                if source.has_changed():
                    self._last_read = source
                if source.reload(now):
                    self._backlogs.pop(source, None)
            options = replace(self._options, now=int(now * 1000))
            if source not in self._backlogs or self._backlogs[source].stale_at <= options.now:
                self._last_read = source
                self._backlogs[source], self._is_stale = read_backlog(source, options), True

    def _is_on_another_branch(self, source: Input) -> bool:
        if self._report is None:
            source.checkout.stay_on_this_branch()
        elif source.has_changed() and (branch := source.checkout.other_branch()):
            self._other_branches[source] = branch
            return True
        self._other_branches.pop(source, None)
        return False

    def _plan(self, stored: Stored) -> _Prepared:
        before, plans = self._tree if stored.summary.seq else None, []
        if before is None or self._is_stale or _is_overtaken(before, stored):
            backlogs = [self._backlogs[source] for source in self._sources]
            resolved = resolve(backlogs, stored, self._options, forget=self._report is None)
            tree, plans, self._names = resolved.tree, resolved.plans, resolved.names
            ids = changed_ids(tree, before)
            if before is None or _rewires(ids, tree, before):
                self._cycles = check_cycles(tree)
        else:
            tree, ids = before, []
        postponed = set(filter(tree.mentions, self._postponed))
        changes = compare(tree, self._names, [*ids, *postponed.difference(ids)], stored)
        remarks = remarks_on(tree, self._names, plans, changes)
        report = report_of(tree, changes, self._cycles)
        report.notes += (
            f"{branch} is checked out, and has another {source.name}. The plan stays as it was."
            for source, branch in self._other_branches.items()
        )
        report.notes = [note for note in report.notes if note not in self._told]
        report.notes += notes_of([remark for each in remarks.values() for remark in each])
        refused = {remark.plan for remark in stored.fetch_remarks(stored.summary.refusals)}
        mended = refused & {*self.plans, *(plan.earlier for plan in plans)}
        return _Prepared(tree, changes, report, list(requests_for(remarks, mended)))


def _is_overtaken(tree: Tree, stored: Stored) -> bool:
    """Whether the same files now mean something else: a dropped link may lead somewhere."""
    dropped = [*tree.dropped_parents.values(), *tree.dropped_blockers]
    deleted = [backlog.deleted for backlog in tree.backlogs]
    return bool(set(stored.fetch_tickets(dropped)).difference(*deleted))


def _rewires(ids: list[TicketId], tree: Tree, before: Tree) -> bool:
    """Whether these changes can make or break a cycle. To finish a ticket makes none."""
    pairs = ((before.tickets.get(id), tree.tickets[id]) for id in ids if id in tree.tickets)
    return any(
        old is None or old.status in TERMINAL or (old.parent, old.after) != (new.parent, new.after)
        for old, new in pairs
    )
