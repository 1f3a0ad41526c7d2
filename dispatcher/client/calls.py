"""Each method of the clients, written once. Durations are in seconds."""

import math
from collections.abc import Callable, Iterable
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import UNSET, UnsetType, ValidationError, convert

from dispatcher.client import views
from dispatcher.client.arguments import report_fields
from dispatcher.client.session import Session
from dispatcher.client.transport.steps import Call
from dispatcher.redis import Probe
from events import requests
from events.checks import check_filters
from events.errors import BadInput, Unreachable
from events.limits import check_name
from events.replies import Claim, Completion, Rejecting, Renewal, Standing, Warmth
from events.values import (
    NO_FILTERS,
    Caller,
    Filters,
    GivenStatus,
    Millis,
    Status,
    TicketId,
)
from projections.queries.tickets import TicketView, list_tickets, ticket_view
from projections.redis.stored import Stored

if TYPE_CHECKING:
    from dispatcher.explain.why import Explanation

T = TypeVar("T")
Labels = str | Iterable[str]

_FIRST_WAIT = 1.0  # short, because an answer is remembered for as long as its request could wait
_LONGEST_WAIT = 20.0
_OFFER_TIMEOUT = 2.0


def send(session: Session, ask: requests.Ask) -> Call[Any]:
    """Send any request of the wire protocol, and return its answer."""
    if not isinstance(ask, requests.Operation):
        raise BadInput("bad_input", f"`ask` must be a request, not {type(ask).__name__}.")
    return session.send(ask)


def read(session: Session, reader: Callable[[Stored, Probe], T]) -> Call[T]:
    """Run a function on the queue's projections and its time."""
    return session.read(reader)


def ready(
    session: Session,
    limit: int | None = 10,
    *,
    peek: bool = False,
    labels: Labels = (),
    without_labels: Labels = (),
    parent: TicketId | None = None,
) -> Call[views.ReadyList]:
    """The ready tickets, best first. Unless `peek`, a warm one on top is held for the caller."""
    filters = filters_of(labels, without_labels, parent)
    identity = session.identity
    caller = identity.caller if identity.agent else None
    if caller is None and identity.loop is not None:
        caller, peek = Caller(identity.loop, identity.loop), True
    _check_limit(limit)

    def look(stored: Stored, seen: Probe) -> views.ReadyList:
        lines = views.ready_list(stored, caller, filters, limit, seen.now)
        lines.unserved = seen.leader is None
        return lines

    lines = yield from session.read(look)
    if caller is None or peek or lines.unserved or not lines.hold_due:
        return lines
    try:
        yield from session.send(requests.Offer(caller, filters), timeout=_OFFER_TIMEOUT)
    except Unreachable:
        lines.unserved = True
        return lines
    return (yield from session.read(look))


def take_next(
    session: Session,
    wait: float | None = 0,
    *,
    lease: float | None = None,
    labels: Labels = (),
    without_labels: Labels = (),
    parent: TicketId | None = None,
) -> Call[Claim | None]:
    """Claim the best ticket, waiting up to `wait` for one (`math.inf`: for ever)."""
    caller, filters = session.identity.caller, filters_of(labels, without_labels, parent)
    lease_ms = None if lease is None else in_millis(lease)
    left = wait or 0
    if not left >= 0:
        raise BadInput("bad_input", "The wait must be 0 seconds or more.")
    until, longest = monotonic() + left, _FIRST_WAIT
    while True:
        window = min(left, longest)
        request = requests.Next(caller, filters, lease_ms, math.ceil(window * 1000))
        answer = yield from session.send(request, window)
        if type(answer) is Claim:
            return answer
        if not window:
            return None
        left, longest = max(0, until - monotonic()), _LONGEST_WAIT


def claim(session: Session, ticket: TicketId, *, lease: float | None = None) -> Call[Claim]:
    """Claim one ticket by its id."""
    lease_ms = None if lease is None else in_millis(lease)
    return session.send(requests.Take(session.identity.caller, ticket, lease_ms))


def heartbeat(
    session: Session,
    ticket: Claim | TicketId,
    *,
    claim: str | None = None,
    lease: float | None = None,
) -> Call[Renewal]:
    """Renew a claim, for its own lease or for `lease`."""
    lease_ms = None if lease is None else in_millis(lease)
    return session.send(
        requests.Heartbeat(session.identity.caller, *_named(ticket, claim), lease_ms)
    )


def complete(
    session: Session,
    /,
    ticket: Claim | TicketId,
    *,
    claim: str | None = None,
    next: bool = False,
    **report: Any,
) -> Call[Completion]:
    """Finish a claimed ticket, with a `note`, `ref`, `tokens_used`, `cost_usd` or any other field
    of a report. With `next`, claim another in the same step."""
    caller, fields = session.identity.caller, report_fields(report)
    return session.send(requests.Complete(caller, *_named(ticket, claim), next, **fields))


def release(
    session: Session,
    /,
    ticket: Claim | TicketId,
    *,
    claim: str | None = None,
    failed: bool = False,
    force: bool = False,
    **report: Any,
) -> Call[Standing]:
    """Give a ticket back, with a `reason` or any other field of a report. `failed` counts an
    attempt; `retry_at` defers it until then; `force` ends someone else's claim."""
    caller, fields = session.identity.optional_caller, report_fields(report)
    return session.send(requests.Release(caller, *_named(ticket, claim), failed, force, **fields))


def ask(
    session: Session,
    /,
    ticket: Claim | TicketId,
    question: str,
    *,
    claim: str | None = None,
    **report: Any,
) -> Call[Standing]:
    """End a claim with a question for a person. The ticket is blocked until it is reopened."""
    caller, fields = session.identity.caller, report_fields(report | {"question": question})
    return session.send(requests.Question(caller, *_named(ticket, claim), **fields))


def hand_back(session: Session, claim: Claim) -> Call[Standing]:
    """Return a claim on which no work began. It costs no attempt and no affinity."""
    return session.send(requests.Return(session.identity.caller, claim.id, claim.claim))


def add(
    session: Session,
    title: str,
    *,
    id: TicketId | None = None,
    parent: TicketId | None = None,
    priority: int | None = None,
    labels: Labels = (),
    epic: bool = False,
    body: str = "",
    after: Labels = (),
    check: str = "",
) -> Call[TicketId]:
    """Add a ticket and return its id. It waits until the tickets in `after` are finished.

    `check` is a shell command that its work must pass.
    """
    request = requests.Add(
        title=title,
        id=id,
        body=body,
        parent=parent,
        priority=priority,
        labels=_names("labels", labels),
        epic=epic,
        after=_names("after", after),
        check=check,
        caller=session.identity.optional_caller,
    )
    added: Standing = yield from session.send(request)
    return added.id


def edit(
    session: Session,
    ticket: TicketId,
    *,
    title: str | UnsetType = UNSET,
    body: str | UnsetType = UNSET,
    parent: TicketId | UnsetType | None = UNSET,
    priority: int | UnsetType = UNSET,
    labels: Labels | UnsetType = UNSET,
    status: GivenStatus | UnsetType = UNSET,
    reason: str = "",
    after: Labels | UnsetType = UNSET,
    note: str = "",
    check: str | UnsetType = UNSET,
) -> Call[TicketView]:
    """Change the fields that are given. `labels` and `after` replace all that were there.

    A `note` goes to the ticket's next attempts.
    """
    yield from session.send(
        requests.Edit(
            ticket=ticket,
            title=title,
            body=body,
            parent=parent,
            priority=priority,
            labels=UNSET if labels is UNSET else _names("labels", labels),
            status=status,
            reason=reason,
            after=UNSET if after is UNSET else _names("after", after),
            note=note,
            check=check,
            caller=session.identity.optional_caller,
        )
    )
    return (yield from show(session, ticket))


def reject(
    session: Session,
    tickets: Labels,
    *,
    note: str = "",
    close: bool = False,
    with_dependants: bool = False,
) -> Call[tuple[TicketId, ...]]:
    """Ask a run to revert these tickets' commits, and then to reopen or `close` the tickets.

    Returns all that will be reverted. If landed tickets wait for them, it is refused with their
    ids, unless `with_dependants` takes those too.
    """
    ids, caller = _names("tickets", tickets), session.identity.optional_caller
    asked: Rejecting = yield from session.send(
        requests.Reject(ids, note, close, with_dependants, caller)
    )
    return asked.tickets


def approve(session: Session, ticket: TicketId, *, digest: str | None = None) -> Call[Standing]:
    """Let a run land the work that this ticket awaits approval for.

    Give the `approval` that `show` returned as `digest`, and work that has changed is refused.
    """
    return session.send(requests.Approve(ticket, digest, session.identity.optional_caller))


def show(session: Session, ticket: TicketId) -> Call[TicketView]:
    """One ticket, and why it is not ready."""
    check_name("ticket id", ticket)
    return session.read(lambda stored, seen: ticket_view(stored, ticket, seen.now))


def tickets(
    session: Session,
    *,
    status: Status | None = None,
    parent: TicketId | None = None,
    limit: int | None = None,
) -> Call[list[TicketView]]:
    """The tickets, in the order they were added."""
    _check_limit(limit)
    check_filters(Filters(parent=parent))
    return session.read(lambda at, seen: list_tickets(at, status, parent, limit, seen.now))


def affinities(session: Session, agent: str | None = None) -> Call[list[Warmth]]:
    """The live affinities: all, or those of one holder or of an agent's loop."""
    if agent is not None:
        check_name("agent id", agent)
    return session.read(lambda stored, seen: views.affinities(stored, agent, seen.now))


def why(
    session: Session, ticket: TicketId, agent: str | None = None, not_: str | None = None
) -> Call["Explanation"]:
    """Why a ticket went to `agent`, or to whoever got it, and not to `not_`; or why it waits."""
    from dispatcher.explain.why import why as explain

    return session.read(lambda stored, seen: explain(stored, ticket, agent, not_, seen.now))


def filters_of(labels: Labels, without_labels: Labels, parent: TicketId | None) -> Filters:
    if labels == without_labels == () and parent is None:
        return NO_FILTERS
    filters = Filters(_names("labels", labels), _names("without_labels", without_labels), parent)
    check_filters(filters)
    return filters


def in_millis(seconds: float) -> Millis:
    if not math.isfinite(seconds * 1000):
        raise BadInput("bad_input", f"{seconds} is not a number of seconds.")
    return round(seconds * 1000)


def _names(argument: str, names: Labels) -> tuple[str, ...]:
    is_many = isinstance(names, Iterable) and not isinstance(names, str)
    try:
        return convert(tuple(names) if is_many else (names,), tuple[str, ...])
    except ValidationError as error:
        raise BadInput("bad_input", f"`{argument}` must be names: {error}.") from None


def _named(ticket: Claim | TicketId, token: str | None) -> tuple[TicketId, str | None]:
    return (ticket, token) if isinstance(ticket, str) else (ticket.id, token or ticket.claim)


def _check_limit(limit: int | None) -> None:
    if limit is not None and not 0 <= limit < 2**63:
        raise BadInput("bad_input", f"The limit is {limit}; it must be 0 or more.")
