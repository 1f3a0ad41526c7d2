"""Scripted agents on a live queue: real claims, and a sleep in place of work."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

from msgspec import Struct

from dispatcher.client.sync_client import Client
from dispatcher.simulation.conversations import Conversations, World
from dispatcher.simulation.model import Workload
from dispatcher.simulation.scoring import Runs, Stint
from dispatcher.simulation.shapes import MEDIAN_SHAPE
from events import requests
from events.attempts import reported
from events.values import Policy, Settings

Watch = Callable[[Policy, Stint], None]

_TICKETS_PER_REQUEST = 100  # so that the largest tickets stay within a request's limit
_WAIT = 0.2  # seconds between looks at whether any work is left
# Every ticket has the median shape, so that chance does not hide what a policy saves.
_WORLD = World(shapes=MEDIAN_SHAPE)


class PolicyQueue(Struct, frozen=True):
    """A workload in the queue named after its policy, with time running `speed` times as fast."""

    policy: Policy
    workload: Workload
    speed: int

    def prepare(self) -> None:
        tickets = self.workload.tickets
        with Client(queue=self.policy) as operator:
            operator.send(requests.Configure("policy", self.policy))
            for key in ("ttl", "hold", "urgent_after"):
                operator.send(requests.Configure(key, getattr(Settings(), key) // self.speed or 1))
            for start in range(0, len(tickets), _TICKETS_PER_REQUEST):
                operator.send(requests.Import(tickets[start : start + _TICKETS_PER_REQUEST]))

    def work(
        self, agent: int, began: float, sleep: Callable[[float], object] = time.sleep
    ) -> Iterator[Stint]:
        """Work until nothing is left, or `sleep` returns true. Each stint is given as it begins,
        in the model's time since `began` on the monotonic clock."""
        pace = 1000 * self.speed
        conversations = Conversations(_WORLD, "auto", seed=0)
        with Client(queue=self.policy, agent=agent_name(agent)) as client:
            while True:
                claim = client.next(wait=_WAIT)
                if claim is None:
                    counts = client.read(lambda stored, _: stored.summary.counts)
                    if not (counts["ready"] or counts["blocked"]) or sleep(0):
                        return
                    continue
                job = self.workload.jobs[claim.id]
                start, effort = round((time.monotonic() - began) * pace), job.effort(claim.warm)
                if not claim.warm:  # this agent keeps its conversation only while it is warm
                    conversations = Conversations(_WORLD, "auto", seed=0)
                talk = conversations.at_once(job, open_tickets=1)
                if not claim.warm and claim.parent_id:  # what it has read serves its next tickets
                    conversations.prime(job, 0)
                yield Stint(
                    agent=agent,
                    ticket=claim.id,
                    parent=claim.parent_id,
                    warm=claim.warm,
                    start=start,
                    end=start + effort,
                    context=talk.choice.context,
                    cost_usd=talk.cost_usd,
                )
                if sleep(effort / pace):
                    return
                client.complete(claim, **reported(talk.report))
                sleep(job.gap / pace)


def agent_name(agent: int) -> str:
    return f"agent-{agent + 1}"


def work_all(queues: Sequence[PolicyQueue], watch: Watch) -> Runs:
    """Run all the queues at once, with a thread for each agent. `watch` runs in this thread."""
    for queue in queues:
        queue.prepare()
    runs: Runs = {queue.policy: [] for queue in queues}
    news: SimpleQueue[tuple[Policy, Stint] | None] = SimpleQueue()
    stopped = Event()
    began = time.monotonic()

    def work(queue: PolicyQueue, agent: int) -> None:
        try:
            for stint in queue.work(agent, began, stopped.wait):
                news.put((queue.policy, stint))
        except BaseException:
            stopped.set()
            raise
        finally:
            news.put(None)

    workers = [(queue, agent) for queue in queues for agent in range(queue.workload.agents)]
    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            parts = [pool.submit(work, *part) for part in workers]
            for _ in parts:
                for policy, stint in iter(news.get, None):
                    runs[policy].append(stint)
                    watch(policy, stint)
        finally:
            stopped.set()
    for part in parts:
        part.result()
    return runs
