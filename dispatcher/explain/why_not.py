"""Why someone did not get a ticket: the first reason that applies, in a fixed order."""

from typing import Literal

from msgspec import Struct

from dispatcher.explain.describing import spell_filters
from dispatcher.explain.history import ClaimRecord, History
from dispatcher.explain.terms import grounds
from dispatcher.presenting import clock, inline
from events import facts
from events.facts import Record
from events.values import Holder, Millis, TicketId

Reason = Literal[
    "unknown_agent", "busy", "filtered", "cleared", "expired", "held", "never_warm", "asked_later"
]


class Miss(Struct, frozen=True):
    """Why `agent` did not get a ticket, and the events that show it."""

    agent: str
    reason: Reason
    text: str
    because: list[Record]


class Chance(Struct, frozen=True):
    """A ticket as it was claimed in event `seq`, or as it waits now if it was not `taken`."""

    ticket: TicketId
    seq: int
    at: Millis
    held_by: Holder | None
    taken: bool

    @staticmethod
    def of(claim: ClaimRecord) -> "Chance":
        record, event = claim
        held_by = event.caller.holder if event.held else None
        return Chance(event.ticket, record.seq, record.at, held_by, taken=True)


def why_not(history: History, chance: Chance, agent: str) -> Miss:
    name = history.known_as(agent)
    nearest = history.nearest_claim(name, chance.seq)
    if nearest is None:
        text = f"{agent} has never claimed a ticket in this queue. Is the name right?"
        return Miss(agent, "unknown_agent", inline(text), [])
    inquiry = _Inquiry(history, chance, agent, name, nearest)
    return (
        inquiry.busy()
        or inquiry.filtered()
        or inquiry.gone_cold()
        or inquiry.held()
        or inquiry.never_warm()
        or inquiry.asked_later()
    )


class _Inquiry:
    def __init__(
        self, history: History, chance: Chance, agent: str, name: str, nearest: ClaimRecord
    ) -> None:
        self.history, self.chance, self.agent, self.name = history, chance, agent, name
        self.holder = holder = nearest.event.caller.holder
        self.last = nearest if nearest.record.seq < chance.seq else None
        self.ticket = history.fields(chance.ticket, chance.seq)
        parent = self.ticket.parent
        self.affinity = history.of_affinity(holder, parent, chance.seq) if parent else None
        self.was = "was" if chance.taken else "is"

    def busy(self) -> Miss | None:
        claim = self._live_claim()
        if claim is None:
            return None
        why = grounds(self.history, claim)
        caller = claim.event.caller
        who = "it" if caller.agent == self.name else caller.agent
        text = (
            f"{self.was} busy with {claim.event.ticket}, which {who} got at "
            f"{clock(claim.record.at)} because {why.clause}"
        )
        causes = [record for cause in why.causes for record in cause.records]
        return self._miss("busy", text, *causes, claim.record)

    def filtered(self) -> Miss | None:
        last, ticket = self.last, self.ticket
        plan = self.history.stored.tickets[ticket.ticket].plan
        if last is None or last.event.filters.admit(ticket.labels, ticket.parent, plan):
            return None
        filters = spell_filters(last.event.filters)
        text = f"last asked with {filters}, which leaves {ticket.ticket} out"
        return self._miss("filtered", text, last.record)

    def gone_cold(self) -> Miss | None:
        record = self.affinity
        if record is None:
            return None
        event, was_warm = record.event, f"was warm in {self.ticket.parent} until"
        if isinstance(event, facts.AffinityCleared):
            cause, causes = self._clearing(record, event)
            text = f"{was_warm} {clock(record.at)}, when {cause}"
            return self._miss("cleared", text, *causes, record)
        if isinstance(event, facts.AffinityGranted) and event.expires_at <= self.chance.at:
            cause = f"the affinity from completing {event.ticket} at {clock(record.at)} expired"
        elif isinstance(event, facts.AffinityShortened) and event.expires_at <= self.chance.at:
            cause = f"its affinity expired, cut short by {record.by}"
        else:
            return None
        return self._miss("expired", f"{was_warm} {clock(event.expires_at)}, when {cause}", record)

    def held(self) -> Miss | None:
        chance = self.chance
        hold = self.history.latest(chance.ticket, facts.Held, chance.seq)
        if hold is None or chance.held_by in (None, self.holder):
            return None
        text = (
            f"{self.was} kept from it: {chance.ticket} {self.was} held for {chance.held_by} "
            f"from {clock(hold.record.at)} until {clock(hold.event.until)}"
        )
        return self._miss("held", text, hold.record)

    def never_warm(self) -> Miss | None:
        parent = self.ticket.parent
        if parent is None or self.affinity is not None:
            return None
        had = "had" if self.chance.taken else "has"
        return self._miss(
            "never_warm", f"{had} never been warm in {parent}, so {had} no lead there"
        )

    def asked_later(self) -> Miss:
        warm = f"{self.was} warm in {self.ticket.parent} too" if self.affinity else ""
        causes = [self.affinity] if self.affinity else []
        text = warm or f"{self.was} free"
        if not self.chance.taken:
            return self._miss("asked_later", f"{text}, but has not taken it so far", *causes)
        later = self.history.next_claim(self.name, self.chance.seq)
        if later is None:
            return self._miss("asked_later", f"{text}, but has claimed nothing since", *causes)
        text += f", but asked later: it got {later.event.ticket} at {clock(later.record.at)}"
        return self._miss("asked_later", text, *causes, later.record)

    def _miss(self, reason: Reason, predicate: str, *because: Record) -> Miss:
        return Miss(self.agent, reason, inline(f"{self.agent} {predicate}."), list(because))

    def _live_claim(self) -> ClaimRecord | None:
        """A claim counts its holder's others, so the search ends when all of those are found."""
        history, last, seq = self.history, self.last, self.chance.seq
        if last is None or history.was_live(last, seq):
            return last
        missing = last.event.others
        earlier = history.claims_by_likelihood(self.holder, last.record.seq)
        while missing and (claim := next(earlier, None)):
            caller = claim.event.caller
            if caller.holder == self.holder and history.was_live(claim, last.record.seq):
                if self.name in (caller.agent, caller.holder) and history.was_live(claim, seq):
                    return claim
                missing -= 1
        return None

    def _clearing(self, record: Record, event: facts.AffinityCleared) -> tuple[str, list[Record]]:
        ticket = event.ticket
        if ticket is None:
            return f"{record.by} cleared that affinity", []
        cause = [each for each in self.history.of_ticket(ticket) if each.seq < record.seq][-1]
        claim = self.history.latest(ticket, facts.Claimed, record.seq)
        agent = claim.event.caller.agent if claim else event.holder
        who = "it" if agent == self.name else agent
        match cause.event:
            case facts.HeartbeatLost():
                text = f"{who} lost its heartbeat on {ticket}"
            case facts.Released(forced=True):
                text = f"{cause.by} ended the claim of {agent} on {ticket}"
            case facts.Released(failed=failed):
                text = f"{who} released {ticket}{' as failed' * failed}"
            case facts.StatusChanged(status=status):
                text = f"{cause.by} marked {ticket} {status}"
            case facts.Edited(parent=parent):
                text = f"{ticket} was moved under {parent}, which is closed"
            case _:
                text = f"{ticket} was finished"
        return text, [cause]
