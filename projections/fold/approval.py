"""How long work awaits approval, and how long an approval lasts. Part of the fold."""

from events import facts
from events.attempts import Attempt, Outcome
from projections.model import Ticket
from projections.state import State

_CUT_SHORT = (Outcome.LOST, Outcome.RELEASED, Outcome.RETURNED, Outcome.DEFERRED)


def approved(state: State, event: facts.Approved) -> None:
    ticket = state.touch(event.ticket)
    ticket.approval, ticket.approved = "", event.digest


def attempt_ended(ticket: Ticket, attempt: Attempt) -> None:
    """Work that needs a repair is no longer the work that was approved."""
    if attempt.outcome not in _CUT_SHORT or attempt.repair or attempt.repairs:
        ticket.approved = ""
    ticket.approval = attempt.approval if attempt.outcome is Outcome.ASKED else ""


def sent_back(ticket: Ticket) -> None:
    ticket.approval = ticket.approved = ""
