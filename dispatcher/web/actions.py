"""What an operator can do from the page. Each is the request that its command sends."""

import hashlib
from pathlib import Path

import msgspec

from dispatcher.client.session import TIMEOUT
from dispatcher.client.sync_client import Client
from dispatcher.git.repository import Repository
from dispatcher.run.landing.shown_work import check_unchanged
from dispatcher.run.landing.ticket_work import work_of
from events import requests
from events.errors import BadInput, Refused
from events.values import TicketId, Value
from projections.model import Ticket
from projections.queries.tickets import known_ticket


class Action(Value, frozen=True, tag_field="action", tag=str.lower):
    pass


class Pause(Action, frozen=True):
    pass


class Resume(Action, frozen=True):
    pass


class OnTicket(Action, frozen=True):
    """`seen` is the version that the page showed, so that a stale page changes nothing."""

    ticket: TicketId
    seen: str
    note: str = ""


class Reopen(OnTicket, frozen=True):
    """A retry, perhaps with a hint."""


class Answer(Reopen, frozen=True):
    """Its note may not be blank."""


class Close(OnTicket, frozen=True):
    """Its note is the reason."""


class Reject(OnTicket, frozen=True):
    """`listed` is the list of dependants that the page showed. They are then rejected too."""

    close: bool = False
    listed: str = ""


class Approve(OnTicket, frozen=True, kw_only=True):
    """`digest` is that of the diff which the page showed."""

    digest: str


class Dismiss(OnTicket, frozen=True):
    """Takes an edit to its task off what needs you."""


_Any = Pause | Resume | Reopen | Answer | Close | Reject | Approve | Dismiss


def version_of(ticket: Ticket) -> str:
    """It changes with whatever a person acts on: the status, the question, the work or a remark."""
    claim = ticket.claim.seq if ticket.claim else 0
    work = (work.attempt, work.state, work.stage) if (work := ticket.landed) else None
    facts = (ticket.given_status, ticket.reason, ticket.last_attempt, claim, work, ticket.remark)
    return hashlib.sha256(ascii((facts, ticket.stopped_at)).encode()).hexdigest()[:16]


def act(client: Client, body: bytes) -> None:
    try:
        action = msgspec.json.decode(body, type=_Any)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput("bad_input", f"That is not an action: {error}.") from None
    if isinstance(action, Answer) and not action.note.strip():
        raise BadInput("bad_input", "The answer is blank.", "Nothing was done.")
    if isinstance(action, OnTicket):
        ticket = client.read(lambda source, _: known_ticket(source.tickets, action.ticket))
        if version_of(ticket) != action.seen:
            message = f"{ticket.id} has changed since you read it, and is {ticket.status} now."
            raise Refused("changed", message, "Nothing was done. Read it again.")
    if isinstance(action, Approve):
        queue = client.session.link.keys.queue
        work = client.read(lambda source, _: work_of(source, queue, action.ticket))
        check_unchanged(Repository(Path.cwd()), work, action.digest)
    request = _request(action)
    try:
        _send(client, request)
    except Refused as refusal:
        # One that has landed since they were listed must be listed first.
        if not (isinstance(action, Reject) and action.listed == refusal.message):
            raise
        _send(client, msgspec.structs.replace(request, with_dependants=True))


def _send(client: Client, request: requests.Ask) -> None:
    # A write is given longer than a read, as giving up on it would leave doubt.
    client.run(client.session.send(request, timeout=TIMEOUT))


def _request(action: Action) -> requests.Ask:
    match action:
        case Reopen():
            return requests.Edit(ticket=action.ticket, status="open", note=action.note)
        case Close():
            return requests.Edit(ticket=action.ticket, status="closed", reason=action.note)
        case Reject():
            return requests.Reject((action.ticket,), action.note, action.close)
        case Approve():
            return requests.Approve(action.ticket, action.digest)
        case Dismiss():
            return requests.Dismiss(action.ticket)
    return requests.Pause() if isinstance(action, Pause) else requests.Resume()
