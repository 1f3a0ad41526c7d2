"""The one checked form that every format is read into, with no queue in sight."""

import hashlib
from collections import Counter
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports import words
from dispatcher.imports.dates import Dates
from dispatcher.imports.files import Input
from dispatcher.imports.formats import TRAITS, Format, Traits
from dispatcher.imports.messages import (
    ASSIGNED_TO,
    fault,
    listing,
    naming,
    quoted,
    some,
    unreadable,
)
from dispatcher.imports.options import Options
from dispatcher.imports.readers import read_export
from dispatcher.imports.readers.rows import Aside, Export, Row, Steps
from dispatcher.imports.words import one_line
from events.errors import BadInput
from events.limits import LAST_TIME, check_ticket
from events.values import DEFAULT_PRIORITY, TERMINAL, GivenStatus, Millis, SourceTicket, TicketId


class Backlog(Struct, kw_only=True):
    """The tickets of one source, in its order. Their links are as written, not yet followed."""

    source: Input
    format: Format
    part: str = ""
    prefix: str = ""
    tickets: dict[TicketId, SourceTicket] = {}
    order: list[Steps] = []
    lines: dict[TicketId, int] = {}
    files: dict[TicketId, str] = {}
    keys: dict[TicketId, str] = {}
    """The id that a plan wrote for a task."""
    other_parents: dict[TicketId, tuple[str, ...]] = {}
    """Who to try next when a ticket's `parent` leads nowhere."""
    aliases: dict[str, TicketId] = {}
    deferred: set[TicketId] = set()
    deleted: frozenset[TicketId] = frozenset()
    absent: frozenset[str] = frozenset()
    asides: list[Aside] = []
    unknown_statuses: dict[str, int] = {}
    notes: list[str] = []
    stale_at: Millis = LAST_TIME
    """When a deferral runs out, so that the same file will read differently."""

    @property
    def traits(self) -> Traits:
        return TRAITS[self.format]

    @property
    def skipped(self) -> int:
        return sum(aside.role == "skipped" for aside in self.asides)

    def resolve(self, name: str) -> str:
        """The id behind an alias, or behind a whole number that was saved as a decimal."""
        whole = name[:-2] if name.endswith(".0") and name[-3:-2].isdigit() else name
        return self.aliases.get(name) or self.aliases.get(whole, whole)

    def fault(self, id: TicketId, cause: str, hint: str = "", code: str = "bad_input") -> BadInput:
        place = ", ".join(filter(None, [self.source.name, self.files.get(id)]))
        return BadInput(code, f"{place}, line {self.lines[id]}: {cause}", hint)

    def renamed(self, ids: dict[TicketId, TicketId]) -> "Backlog":
        """The same backlog with these ids changed, wherever they stand."""

        def new(id: TicketId) -> TicketId:
            return ids.get(id, id)

        tickets = {
            new(id): replace(
                ticket,
                id=new(id),
                parent=ticket.parent and new(ticket.parent),
                after=tuple(map(new, ticket.after)),
            )
            for id, ticket in self.tickets.items()
        }
        return replace(
            self,
            tickets=tickets,
            order=[[list(map(new, group)) for group in steps] for steps in self.order],
            lines={new(id): line for id, line in self.lines.items()},
            files={new(id): file for id, file in self.files.items()},
            keys={new(id): key for id, key in self.keys.items()},
            other_parents={new(id): (*map(new, up),) for id, up in self.other_parents.items()},
            aliases={name: new(id) for name, id in self.aliases.items()},
            deferred=set(map(new, self.deferred)),
            asides=[replace(a, ticket_id=a.ticket_id and new(a.ticket_id)) for a in self.asides],
            notes=list(self.notes),
        )


def read_backlog(source: Input, options: Options) -> Backlog:
    """Raises `BadInput`, with the file, the line and the cause, at the first fault."""
    with naming(source.name):
        if source.is_folder:
            from dispatcher.imports.readers.backlog_md import read_backlog_md  # slow to load

            export = read_backlog_md(source.texts())
        else:
            export = read_export(source.texts()[""], source.name, options)
        return _Reading(source, export, options).backlog()


class _Reading:
    """Turns rows into tickets. Words repeat, so each is interpreted once."""

    def __init__(self, source: Input, export: Export, options: Options) -> None:
        self._export, self._options, self._prefix = export, options, options.prefix
        self._backlog = Backlog(
            source=source,
            format=export.format,
            part=export.part,
            prefix=options.prefix,
            absent=export.absent,
            notes=export.notes,
        )
        self._dates = Dates(options.date_order, export.dates)
        self._mapped = {words.keyword(word): to for word, to in options.statuses.items()}
        self._blocked: dict[TicketId, list[TicketId]] = {}  # by rows that say what they block
        self._unknown_statuses: Counter[str] = Counter()
        self._unknown_priorities: list[str] = []
        self._meaning = cache(self._read_status)
        self._priority = cache(self._read_priority)
        self._labels = cache(_clean_labels)
        self._parents = lru_cache(1024)(self._names)

    def backlog(self) -> Backlog:
        backlog = self._backlog
        for row in self._export.rows:
            try:
                self._add(row)
            except BadInput as error:
                if error.message.startswith("line "):  # met elsewhere, in a search for evidence
                    raise
                message = fault(row.line, error.message).message
                message = f"{row.file}, {message}" if row.file else message
                raise BadInput(error.code, message, error.hint) from None
        export, tickets = self._export, backlog.tickets
        for name, blockers in self._blocked.items():
            if ticket := tickets.get(name) or tickets.get(backlog.resolve(name)):
                tickets[ticket.id] = replace(ticket, after=(*ticket.after, *blockers))
        backlog.order = [[[*map(self._name, ids)] for ids in steps] for steps in export.order]
        backlog.asides += (
            replace(aside, ticket_id=aside.ticket_id and self._name(aside.ticket_id))
            for aside in export.asides
        )
        backlog.notes += _skipped_notes(backlog.asides)
        backlog.deleted = frozenset(map(self._name, export.deleted)).difference(tickets)
        backlog.unknown_statuses = dict(self._unknown_statuses)
        self._note_unknown_words()
        repeated = (key for key, count in Counter(backlog.keys.values()).items() if count > 1)
        backlog.notes += listing("These ids are repeated, and get a suffix", repeated)
        return backlog

    def _name(self, written: str) -> TicketId:
        name = one_line(written)
        return name and self._prefix + name

    def _names(self, written: tuple[str, ...]) -> tuple[TicketId, ...]:
        return tuple(filter(None, map(self._name, written)))

    def _add(self, row: Row) -> None:
        backlog, title = self._backlog, one_line(row.title)
        if "id" in backlog.absent:
            row.id, row.alias = _id_from(title, row.parents), title
        id = self._name(row.id)
        parents = self._parents(row.parents)
        status, reason = self._status(id, row)
        created = self._dates.read(row.created) if row.created.strip() else None
        ticket = SourceTicket(  # by position, which is quicker, and this runs for every row
            id,
            title,
            row.body,
            parents[0] if parents else None,
            self._priority(row.priority),
            self._labels(row.labels),
            row.epic,
            status,
            reason,
            created if created and created > 0 else None,  # Go writes year 1 for "no date"
            self._names(row.blockers) if row.blockers else (),
            None,
            row.check,
        )
        check_ticket(ticket)
        if backlog.tickets.setdefault(id, ticket) is not ticket:
            self._meet_again(ticket, row.line)
        backlog.lines.setdefault(id, row.line)
        if len(parents) > 1:
            backlog.other_parents[id] = parents[1:]
        if row.alias:
            backlog.aliases[self._name(row.alias)] = id
        if row.key:
            backlog.keys[id] = one_line(row.key)
        if row.file:
            backlog.files[id] = row.file
        for blocked in row.blocks:
            self._blocked.setdefault(self._name(blocked), []).append(id)

    def _meet_again(self, ticket: SourceTicket, line: int) -> None:
        """Pages of an export may overlap. Two rows that differ leave no way to choose."""
        if ticket != self._backlog.tickets[ticket.id]:
            what = "title" if "id" in self._backlog.absent else f"id {quoted(ticket.id)}"
            cause = f"The {what} is also on line {self._backlog.lines[ticket.id]}."
            raise BadInput("duplicate_id", cause, "Remove one, or give each an id of its own.")
        self._backlog.asides.append(Aside(line, ticket.title, "skipped", "listed a second time"))

    def _status(self, id: TicketId, row: Row) -> tuple[GivenStatus, str]:
        status, reason, defers = self._meaning(row.status, row.category)
        if status in TERMINAL:
            return status, ""
        if row.completed or row.cancelled or row.archived:
            return "done" if row.completed else "cancelled" if row.cancelled else "archived", ""
        if row.deferred_until and (end := self._dates.read(row.deferred_until)) > self._options.now:
            self._backlog.stale_at = min(self._backlog.stale_at, end)
            self._backlog.deferred.add(id)
            return "blocked", f"deferred until {row.deferred_until}"
        if status is None:
            self._unknown_statuses[one_line(row.status)] += 1
        if status != "open":
            if defers:
                self._backlog.deferred.add(id)
            return "blocked", row.reason or reason
        if row.withheld:
            return "blocked", row.withheld
        if row.assignee and not self._options.include_assigned:
            person = one_line(row.assignee)
            if person.lower() not in ("", "unassigned"):
                return "blocked", ASSIGNED_TO + person
        return "open", ""

    def _read_status(self, word: str, category: str) -> tuple[GivenStatus | None, str, bool]:
        """What it means, the reason if that is `blocked`, and whether it holds children back."""
        status = words.status_of(word, category, self._export.format, self._mapped)
        spelled = words.keyword(word)
        reason = f"{spelled} at the source" if status else f"unknown status {quoted(spelled)}"
        return status, reason, spelled in words.DEFERRED

    def _read_priority(self, value: str | float | None) -> int:
        priority = words.priority_of(value, self._export.format)
        if priority is not None:
            return priority
        if not self._backlog.traits.people:  # a tracker's own scale is no typing mistake
            shown = f"{value:g}" if isinstance(value, float) else value
            raise unreadable("a priority", shown, "Write 0 (most urgent) to 4, or leave it out.")
        self._unknown_priorities.append(quoted(value))
        return DEFAULT_PRIORITY

    def _note_unknown_words(self) -> None:
        notes = self._backlog.notes
        if counts := self._unknown_statuses:
            named = some((f"{quoted(word)} ({count})" for word, count in counts.items()), 20)
            notes.append(
                f"Unknown statuses arrive as blocked: {named}. Map one with --map-status NAME=open."
            )
        if self._unknown_priorities:
            named = some(self._unknown_priorities)
            notes.append(f"Unknown priorities arrive as {DEFAULT_PRIORITY}: {named}.")


def _skipped_notes(asides: list[Aside]) -> list[str]:
    skipped: dict[str, list[str]] = {}
    for aside in asides:
        if aside.role == "skipped":
            skipped.setdefault(aside.why, []).append(quoted(aside.title))
    return [note for why, titles in skipped.items() for note in listing(f"Skipped, {why}", titles)]


def _clean_labels(labels: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(one_line, labels))))


def _id_from(title: str, parents: tuple[str, ...]) -> TicketId:
    """The same row gets the same id, so that a file without ids can be imported again."""
    text = "\n".join([title, *map(one_line, parents)])
    return "t-" + hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
