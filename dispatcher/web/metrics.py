"""/metrics, for Prometheus."""

from collections import Counter
from collections.abc import Iterator, Mapping
from threading import Lock

from prometheus_client import Metric
from prometheus_client.registry import Collector

from dispatcher.client.status import queue_status
from dispatcher.client.sync_client import Client
from dispatcher.client.views import affinities
from dispatcher.explain.stats import Tally
from dispatcher.redis import Probe
from dispatcher.web.spans import RECENT
from events import facts
from events.errors import WarpError
from projections.queries.holds import live_holds
from projections.redis.stored import Stored

Sample = tuple[str, dict[str, str], float]

_GAUGES = {
    "up": "Whether the queue could be read.",
    "projector_up": "Whether a projector serves the queue.",
    "projector_lag_requests": "Requests that wait to be read.",
    "projector_lag_seconds": "How long the oldest of them has waited.",
    "paused": "Whether the queue is paused.",
    "tickets": "Tickets by status.",
    "ready_tickets": "Open tickets that are ready.",
    "withheld_tickets": "Open tickets under a closed parent.",
    "affinities": "Live affinities.",
    "holds": "Live holds.",
    "recent_warm_ratio": f"Warm starts among starts in epics, over the last {RECENT} events.",
    "recent_token_saving_ratio": f"1 - warm mean / cold mean, over the last {RECENT} events.",
}
_COUNTERS = {
    "events": "Events in the log.",
    "claims": "Claims since the first scrape, by start.",
    "completions": "Completions since the first scrape.",
    "releases": "Releases since the first scrape.",
    "heartbeat_losses": "Heartbeat losses since the first scrape.",
}
_ENDINGS: dict[type, str] = {
    facts.Completed: "completions",
    facts.Released: "releases",
    facts.HeartbeatLost: "heartbeat_losses",
}


class Metrics(Collector):
    def __init__(self, queues: Mapping[str, Client]) -> None:
        self._queues = queues
        self._counts = {name: _Counts() for name in queues}

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(f"warp_{name}", meaning, kind)
            for kind, table in (("gauge", _GAUGES), ("counter", _COUNTERS))
            for name, meaning in table.items()
        }
        for queue, client in self._queues.items():
            try:
                samples = client.read(self._sample)
            except WarpError:
                samples = [("up", {}, 0)]
            for name, labels, value in samples:
                suffix = "_total" if name in _COUNTERS else ""
                families[name].add_sample(f"warp_{name}{suffix}", {"queue": queue, **labels}, value)
        return (family for family in families.values() if family.samples)

    def _sample(self, stored: Stored, seen: Probe) -> list[Sample]:
        counts = self._counts[stored.keys.queue]
        return [*_standing(stored, seen), *_recent(stored, seen), *counts.caught_up(stored)]


def _standing(stored: Stored, seen: Probe) -> Iterator[Sample]:
    status = queue_status(stored, seen)
    counts = dict(status.counts)
    plain = {
        "up": 1,
        "projector_up": status.projector.running,
        "projector_lag_requests": status.projector.lag,
        "projector_lag_seconds": status.projector.lag_seconds,
        "paused": status.paused,
        "events": status.events,
        "ready_tickets": counts.pop("ready"),
        "withheld_tickets": counts.pop("withheld"),
        "affinities": len(affinities(stored, None, seen.now)),
        "holds": len(live_holds(stored, seen.now)),
    }
    yield from ((name, {}, value) for name, value in plain.items())
    yield from (("tickets", {"status": name}, count) for name, count in counts.items())


def _recent(stored: Stored, seen: Probe) -> Iterator[Sample]:
    tally, head = Tally(), stored.summary.seq
    for record in stored.log.records(max(0, head - RECENT), head):
        tally.add(record)
    stats = tally.stats(seen.now)
    if starts := stats.warm_starts + stats.cold_starts:
        yield "recent_warm_ratio", {}, stats.warm_starts / starts
    if stats.tokens.saving is not None:
        yield "recent_token_saving_ratio", {}, stats.tokens.saving


class _Counts:
    """Each scrape reads only the events since the one before. Prometheus allows for a restart."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._through: int | None = None
        self._starts = Counter(dict.fromkeys(("warm", "cold", "no_parent"), 0))
        self._endings = Counter(dict.fromkeys(_ENDINGS.values(), 0))

    def caught_up(self, stored: Stored) -> list[Sample]:
        with self._lock:
            head = stored.log.head()
            self._through = head if self._through is None else min(self._through, head)
            for record in stored.log.records(self._through, head):
                self._count(record.event)
                self._through = record.seq
            samples: list[Sample] = [(name, {}, count) for name, count in self._endings.items()]
            return samples + [("claims", {"start": s}, count) for s, count in self._starts.items()]

    def _count(self, event: facts.Event) -> None:
        if type(event) is facts.Claimed:
            self._starts["warm" if event.warm else "cold" if event.parent else "no_parent"] += 1
        elif type(event) in _ENDINGS:
            self._endings[_ENDINGS[type(event)]] += 1
