"""A projector's life, one step at a time: follow the log as a standby, then lead."""

from itertools import chain

import structlog

from dispatcher.projector.answers import Address
from dispatcher.projector.clock import MakeClock, QueueClock
from dispatcher.projector.engine import Engine, Poisoned
from dispatcher.projector.pipeline import Fenced
from dispatcher.projector.store import Store
from dispatcher.rules.ledger import folded
from events.facts import Record
from events.keys import Keys
from projections.state import State, Touched

log = structlog.get_logger()


class Projector:
    """It leads only with a `state` whose last event it has found in the log.

    A commit may have failed, and a failover may have cut the log short or forked it.
    """

    def __init__(self, keys: Keys, token: str, make_clock: MakeClock = QueueClock) -> None:
        self.keys = keys
        self.token = token
        self.state = State(indexed=False)
        self.engine: Engine | None = None
        self._make_clock = make_clock
        self._last: Record | None = None
        self._poisoned: set[Address] = set()

    def step(self, store: Store) -> bool:
        """Serve one batch, or try to take over. Returns whether it leads.

        An error of the store passes through, and leaves the projector fit to go on with another.
        """
        engine = self.engine
        leads = False
        try:
            if engine is None:
                self.engine = self._take_over(store)
                leads = self.engine is not None
                return leads
            if commit := engine.serve(store.read(engine.cursor, engine.patience())):
                if commit.records:
                    self._last = commit.records[-1]
                if engine.maintenance.busy:
                    engine.maintenance.extend(commit, store.pages, engine.clock.now)
                commit.next_read = (engine.cursor, engine.patience())
                store.commit(self.token, commit)
            leads = True
        except Fenced as fence:
            log.warning("no longer the leader", fence=str(fence))
            if str(fence) == "head":  # it may have been trimmed, which only a full read shows
                self._forget()
        except Poisoned as fault:
            self._poisoned.add(fault.address)
            self._forget()
        finally:
            if not leads:
                self.engine = None
        return leads

    def _take_over(self, store: Store) -> Engine | None:
        self._follow(store)
        self.state.build_index().orders.journal = None
        self._follow(store)
        if not store.acquire(self.token):
            return None
        self._follow(store)
        log.info("leading", queue=self.keys.queue, events=self.state.seq)
        handover = store.handover()
        clock = self._make_clock(max(handover.clock, self.state.at), handover.offset)
        return Engine(self.keys, self.token, self.state, handover, clock, self._poisoned)

    def _follow(self, store: Store) -> None:
        """Fold what is new. An event has its time and request, so no fork repeats our last one."""
        last = self._last
        pages = store.pages(last.seq - 1 if last else 0)
        first = next(pages, [])
        if self.state.seq != (last.seq if last else 0) or (last and first[:1] != [last]):
            log.warning("the log lacks events folded here; folding it again", had=self.state.seq)
            self._forget()
            pages, first = store.pages(0), []
        for page in chain([first[1:]] if last else [first], pages):
            if page:
                folded(page, self.state).touched = Touched()
                self._last = page[-1]

    def _forget(self) -> None:
        self.state, self._last = State(indexed=False), None
