"""Agents that wait for a ticket, and which of them to wake.

Waking reserves nothing: the waiter asks again, so one that has died never gets a claim.
"""

import math
from collections.abc import Iterator
from itertools import repeat

from msgspec import Struct

from dispatcher.projector.answers import Address
from events.requests import Next
from events.values import Filters, Holder, Millis, TicketId
from projections.ranking.index import stock_order
from projections.ranking.rank import rank
from projections.state import State

LONGEST_WAIT: Millis = 30_000
_HEAD_START: Millis = 250  # for a woken waiter, before others are woken too


class Waiter(Struct, gc=False):
    ask: Next
    deadline: Millis
    until: Millis


class _Promise(Struct, gc=False):
    """A waiter was woken for a ticket. If it never comes, every warm one is, and then the rest."""

    at: Millis
    warm: bool

    @property
    def open_to_warm(self) -> Millis:
        return self.at + _HEAD_START

    @property
    def open_to_all(self) -> Millis:
        return self.open_to_warm + _HEAD_START * self.warm


class Waiters:
    def __init__(self, state: State) -> None:
        self._state = state
        self.waiting: dict[Address, Waiter] = {}
        self.due: float = math.inf
        self._promised: dict[TicketId, _Promise] = {}
        self._seen = -1

    def park(self, address: Address, ask: Next, deadline: Millis, now: Millis) -> None:
        until = now + min(ask.wait, LONGEST_WAIT)
        self.waiting[address] = Waiter(ask, deadline, until)
        self.due = min(self.due, until, self._next_lapse(now))

    def wake(self, now: Millis) -> list[tuple[Address, Waiter]]:
        """Remove and return the waiters that should ask again: warm ones first, then oldest."""
        state = self._state
        stocked = state.counts["ready"] > 0 and not state.paused
        if now < self.due and (state.seq == self._seen or not stocked):
            return []
        self._seen = state.seq
        woken = self._match(now) if stocked else []
        woken += [address for address, waiter in self.waiting.items() if waiter.until <= now]
        found = [(address, self.waiting.pop(address)) for address in dict.fromkeys(woken)]
        ends = [waiter.until for waiter in self.waiting.values()]
        for promise in self._promised.values():
            ends += (time for time in (promise.open_to_warm, promise.open_to_all) if time > now)
        self.due = min(*ends, self._next_lapse(now)) if self.waiting else math.inf
        return found

    def _match(self, now: Millis) -> list[Address]:
        state = self._state
        self._promised = {
            ticket: promise
            for ticket, promise in self._promised.items()
            if (since := state.tickets[ticket].ready_since) is not None and since <= promise.at
        }
        woken: dict[Address, None] = {}
        for warm_only in (True, False) if state.settings.policy != "cold" else (False,):
            # Waiters that could take the same tickets share one walk of the ranking.
            walks: dict[tuple[Holder | None, Filters], Iterator[bool]] = {}
            for address, waiter in self.waiting.items():
                holder = waiter.ask.caller.holder
                known = state.holders.get(holder)
                if address in woken or (warm_only and not state.size(stock_order(holder))):
                    continue
                personal = warm_only or (known is not None and known.held is not None)
                outlook = (holder if personal else None, waiter.ask.filters)
                if outlook not in walks:
                    walks[outlook] = self._openings(*outlook, warm_only, now)
                if next(walks[outlook], False):
                    woken[address] = None
        return list(woken)

    def _openings(
        self, holder: Holder | None, filters: Filters, warm_only: bool, now: Millis
    ) -> Iterator[bool]:
        """Yields once for each waiter that it is worth waking."""
        for ranked in rank(self._state, holder, filters, now, warm_only):
            if ranked.held:
                return
            promise = self._promised.get(ranked.ticket.id)
            if promise is None:
                self._promised[ranked.ticket.id] = _Promise(now, warm_only)
                yield True
            elif now >= (promise.open_to_warm if warm_only else promise.open_to_all):
                yield from repeat(True)
            elif promise.warm and not warm_only:
                return  # woken for a lesser ticket, a cold waiter would take this one

    def _next_lapse(self, now: Millis) -> float:
        """When the next hold ends, which no event announces."""
        state = self._state
        if not state.counts["ready"]:
            return math.inf
        holds = (state.tickets[known.held].hold for known in state.holders.values() if known.held)
        return min((hold.until for hold in holds if hold and hold.until > now), default=math.inf)
