"""What an operator can do from the page. Each is the request that its command sends."""

import msgspec

from dispatcher.client.session import TIMEOUT
from dispatcher.client.sync_client import Client
from events import requests
from events.errors import BadInput, Refused
from events.values import Status, TicketId, Value


class Action(Value, frozen=True, tag_field="action", tag=str.lower):
    pass


class Pause(Action, frozen=True):
    pass


class Resume(Action, frozen=True):
    pass


class OnTicket(Action, frozen=True):
    """`seen` is the status that the page showed, so that a stale page undoes nobody's work."""

    ticket: TicketId
    seen: Status
    note: str = ""


class Reopen(OnTicket, frozen=True):
    """An answer, or a retry with a hint."""


class Close(OnTicket, frozen=True):
    """Its note is the reason."""


def act(client: Client, body: bytes) -> None:
    try:
        action = msgspec.json.decode(body, type=Pause | Resume | Reopen | Close)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput("bad_input", f"That is not an action: {error}.") from None
    if isinstance(action, OnTicket):
        status = client.show(action.ticket).status
        if status != action.seen:
            message = f"{action.ticket} has changed: it is {status} now."
            raise Refused("changed", message, "Nothing was done.")
    # A write is given longer than a read, as giving up on it would leave doubt.
    client.run(client.session.send(_request(action), timeout=TIMEOUT))


def _request(action: Action) -> requests.Ask:
    if isinstance(action, Reopen):
        return requests.Edit(ticket=action.ticket, status="open", note=action.note)
    if isinstance(action, Close):
        return requests.Edit(ticket=action.ticket, status="closed", reason=action.note)
    return requests.Pause() if isinstance(action, Pause) else requests.Resume()
