"""Agents that act out the model on a live queue: real claims, and a sleep in place of work."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

from msgspec import Struct

from dispatcher.client.sync_client import Client
from dispatcher.simulation.model import Workload
from dispatcher.simulation.scoring import Runs, Stint
from events import requests
from events.values import Policy, Settings

Watch = Callable[[Policy, Stint], None]

_TICKETS_PER_REQUEST = 100  # so that the largest tickets stay within a request's limit
_TOKENS_PER_SECOND = 60  # of the model's work: an assumption, like the rest of it


class Stage(Struct, frozen=True):
    """A workload in the queue named after its policy, with time running `speed` times as fast."""

    url: str
    policy: Policy
    workload: Workload
    speed: int

    def prepare(self) -> None:
        tickets = self.workload.tickets
        with Client(self.url, self.policy) as operator:
            operator.send(requests.Configure("policy", self.policy))
            for key in ("ttl", "hold", "urgent_after"):
                operator.send(requests.Configure(key, getattr(Settings(), key) // self.speed or 1))
            for start in range(0, len(tickets), _TICKETS_PER_REQUEST):
                operator.send(requests.Import(tickets[start : start + _TICKETS_PER_REQUEST]))

    def act(
        self, agent: int, began: float, sleep: Callable[[float], object] = time.sleep
    ) -> Iterator[Stint]:
        """Work until nothing is left, or `sleep` returns true. Each stint is given as it begins,
        in the model's time since `began` on the monotonic clock."""
        pace = 1000 * self.speed
        with Client(self.url, self.policy, agent_name(agent)) as client:
            while True:
                claim = client.next()
                if claim is None:
                    left = client.read(lambda stored, _: stored.summary.counts["ready"])
                    if not left or sleep(Settings().hold / pace):
                        return
                    continue
                job = self.workload.jobs[claim.id]
                start, effort = round((time.monotonic() - began) * pace), job.effort(claim.warm)
                yield Stint(agent, claim.id, claim.parent_id, claim.warm, start, start + effort)
                if sleep(effort / pace):
                    return
                client.complete(claim, tokens_used=effort * _TOKENS_PER_SECOND // 1000)
                sleep(job.gap / pace)


def agent_name(agent: int) -> str:
    return f"agent-{agent + 1}"


def perform(stages: Sequence[Stage], watch: Watch) -> Runs:
    """Run all the stages at once, with a thread for each agent. `watch` runs in this thread."""
    for stage in stages:
        stage.prepare()
    runs: Runs = {stage.policy: [] for stage in stages}
    news: SimpleQueue[tuple[Policy, Stint] | None] = SimpleQueue()
    stopped = Event()
    began = time.monotonic()

    def play(stage: Stage, agent: int) -> None:
        try:
            for stint in stage.act(agent, began, stopped.wait):
                news.put((stage.policy, stint))
        except BaseException:
            stopped.set()
            raise
        finally:
            news.put(None)

    cast = [(stage, agent) for stage in stages for agent in range(stage.workload.agents)]
    with ThreadPoolExecutor(len(cast)) as pool:
        try:
            parts = [pool.submit(play, *part) for part in cast]
            for _ in parts:
                for policy, stint in iter(news.get, None):
                    runs[policy].append(stint)
                    watch(policy, stint)
        finally:
            stopped.set()
    for part in parts:
        part.result()
    return runs
