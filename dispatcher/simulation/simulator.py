"""A discrete-event simulation: modelled agents, and the product's own ledger as their queue."""

from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from itertools import count

from msgspec.structs import asdict, replace

from dispatcher.rules.ledger import Ledger
from dispatcher.simulation.conversations import Conversations
from dispatcher.simulation.model import Job, Workload
from dispatcher.simulation.scoring import Stint
from events import requests
from events.replies import Answer, Claim, Completion
from events.values import Caller, Millis, Settings
from projections.state import Touched


def simulate(
    workload: Workload, settings: Settings, conversations: Conversations | None = None
) -> list[Stint]:
    """Who would work on what, in the order of the claims. With `conversations`, they decide what
    a ticket costs and how long it takes; without, a warm agent skips the priming."""
    return _Simulation(workload, settings, conversations).run()


class _Simulation:
    def __init__(
        self, workload: Workload, settings: Settings, conversations: Conversations | None
    ) -> None:
        self._workload, self._settings, self._conversations = workload, settings, conversations
        self._ledger = Ledger()
        self._callers = [Caller(f"agent-{n + 1}") for n in range(workload.agents)]
        # A ticket with no date counts as added now, which is later than every date.
        dates = (job.ticket.created_at or 0 for job in workload.jobs.values())
        self._epoch = max(dates, default=0) + 1
        self._now: Millis = 0
        self._agenda: list[tuple[Millis, int, Callable[[], object]]] = []
        self._turns = count()
        self._idle = dict.fromkeys(range(workload.agents))  # longest waiting first
        self._stints: list[Stint] = []

    def run(self) -> list[Stint]:
        for key, value in asdict(self._settings).items():
            self._submit(requests.Configure(key, value))
        for epic in self._workload.ancestors:
            self._submit(requests.Import((epic,)))
        for job in self._workload.jobs.values():
            self._after(job.arrives, partial(self._submit, requests.Import((job.ticket,))))
        agenda = self._agenda
        while agenda:
            self._now = agenda[0][0]
            while agenda and agenda[0][0] == self._now:
                heappop(agenda)[2]()
            self._serve_the_idle()
        return self._stints

    def _serve_the_idle(self) -> None:
        for agent in list(self._idle):
            if not self._ledger.state.counts["ready"]:
                return
            claim = self._submit(requests.Next(self._callers[agent]))
            if isinstance(claim, Claim):
                del self._idle[agent]
                self._begin(agent, self._workload.jobs[claim.id], claim.warm)

    def _begin(self, agent: int, job: Job, warm: bool) -> None:
        ticket, end = job.ticket, self._now + job.effort(warm)
        stint = Stint(agent, ticket.id, ticket.parent, warm, self._now, end)
        if (conversations := self._conversations) is not None:
            family = self._ledger.state.families.get(ticket.parent or "")
            talk = conversations.begin(job, self._now, family.unfinished if family else 0)
            end = self._now + talk.took
            self._after(talk.took, partial(conversations.end, talk, end))
            stint = replace(stint, end=end, context=talk.choice.context, cost_usd=talk.cost_usd)
        self._stints.append(stint)
        self._after(stint.end - self._now, partial(self._complete, agent, job))

    def _complete(self, agent: int, job: Job) -> None:
        done = self._submit(requests.Complete(self._callers[agent], job.ticket.id))
        self._after(job.gap, partial(self._idle.setdefault, agent))
        if isinstance(done, Completion) and done.up_next is not None:
            self._after(self._settings.hold, lambda: None)  # the idle ask again as a hold lapses

    def _after(self, delay: Millis, action: Callable[[], object]) -> None:
        heappush(self._agenda, (self._now + delay, next(self._turns), action))

    def _submit(self, ask: requests.Ask) -> Answer:
        answer = self._ledger.submit(ask, self._epoch + self._now)
        while self._ledger.state.cascading:
            self._ledger.catch_up(self._epoch + self._now)
        # Nothing is ever committed, so what a commit would take away is dropped here.
        if len(self._ledger.records) > 1000:
            self._ledger.records.clear()
            self._ledger.state.touched = Touched()
        return answer
