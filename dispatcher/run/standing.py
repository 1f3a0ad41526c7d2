"""Finding out what became of a claim by looking, which holds whatever replies were lost."""

from itertools import islice

from msgspec import Struct

from dispatcher.client.claim import ending_of
from dispatcher.client.views import last_claim
from dispatcher.run.terms import Outcome
from events import facts
from events.facts import Record
from events.replies import Claim
from events.values import Caller, TicketId
from projections.model import LiveClaim
from projections.ranking.index import id_at
from projections.redis import catalog
from projections.redis.stored import Stored


class Live(Struct, frozen=True):
    """The claim stands. `split` means that the ticket has become the parent of other work."""

    split: bool


class Ended(Struct, frozen=True):
    """The claim is over. `taken_along` is a claim that `complete --next` made in the same step."""

    outcome: Outcome
    reason: str = ""
    taken_along: tuple[TicketId, str] | None = None


_UNKNOWN = Ended("lost", "the queue no longer knows the claim")


def standing(stored: Stored, claim: Claim, caller: Caller) -> Live | Ended:
    stored.check_whole()  # or a ticket that is being rebuilt would pass for a lost claim
    ticket = stored.tickets.get(claim.id)
    if ticket is not None and ticket.claim is not None and ticket.claim.token == claim.claim:
        return Live(_was_split(stored, claim.id, ticket.claim))
    ending = ending_of(stored, claim.id, claim.claim)
    return _UNKNOWN if ending is None else _meaning(stored, ending, caller)


def _meaning(stored: Stored, record: Record, caller: Caller) -> Ended:
    match event := record.event:
        case facts.Completed():
            return Ended("done", taken_along=_taken_along(stored, record, caller))
        case facts.Released(forced=True):
            return Ended("lost", f"{record.by} ended the claim")
        case facts.Released(failed=True):
            return Ended("failed", event.reason or "the command released it as failed")
        case facts.Released():
            return Ended("released", event.reason or "the command released it")
        case facts.Returned():
            return Ended("released", "it was handed back")
        case facts.HeartbeatLost():
            return Ended("lost", "its lease lapsed")
        case facts.StatusChanged() if record.by == str(caller) and event.source_status is None:
            outcome: Outcome = "done" if event.status == "done" else "released"
            return Ended(outcome, f"the command marked it {event.status}")
        case facts.StatusChanged():
            return Ended("lost", f"{record.by} marked it {event.status}")
    return _UNKNOWN


def _taken_along(stored: Stored, completion: Record, caller: Caller) -> tuple[str, str] | None:
    last = last_claim(stored, caller.agent)
    if last and last.request == completion.request and isinstance(last.event, facts.Claimed):
        return last.event.ticket, last.event.token
    return None


def _was_split(stored: Stored, ticket: TicketId, claim: LiveClaim) -> bool:
    family = stored.families.get(ticket)
    if family is None:
        return False
    if family.unfinished:
        return True
    # Other agents can finish the new subtasks before the command that filed them has exited.
    pages = stored.pages(stored.keys.catalog, catalog.children_order(ticket), backwards=True)
    newest = (id_at(entry) for page in islice(pages, 3) for entry in page)
    return any(
        child.seq > claim.seq and set(child.claimants) - {claim.caller.agent}
        for child in stored.tickets.fetch(newest).values()
    )
