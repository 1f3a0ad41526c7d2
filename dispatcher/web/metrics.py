"""/metrics, for Prometheus. It needs no key, so no label or value is anyone's text."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import inf
from threading import Lock
from typing import get_args

from prometheus_client import Metric
from prometheus_client.registry import Collector

from dispatcher.client.status import projector_line
from dispatcher.client.sync_client import Client
from dispatcher.explain.needs import needs_you
from dispatcher.explain.stats import stats
from dispatcher.web.snapshot import Snapshot, read_snapshot
from events.attempts import Outcome
from events.errors import WarpError
from events.measures import Context
from projections.queries.attempts import numbers_between, totals
from projections.queries.holds import live_holds
from projections.queries.work import live_work
from projections.totals import Group, Start, count_of, start_of, sum_of

Series = tuple[str, tuple[tuple[str, str], ...]]
"""A name and its labels."""
Samples = dict[Series, float]

_RECENT = 1000
_LATELY = f"over the last {_RECENT} events"
_GAUGES = {
    "up": "Whether the queue could be read.",
    "projector_up": "Whether a projector serves the queue.",
    "projector_lag_requests": "Requests that wait to be read.",
    "projector_lag_seconds": "How long the oldest of them has waited.",
    "paused": "Whether the queue is paused.",
    "tickets": "Tickets by status.",
    "ready_tickets": "Open tickets that are ready.",
    "withheld_tickets": "Open tickets under a closed parent.",
    "needs_you": "Tickets that are stuck until a person acts.",
    "affinities": "Live affinities.",
    "holds": "Live holds.",
    "waiting_runs": "Runs that are waiting out a usage limit, an outage or the like.",
    "recent_warm_ratio": f"Warm starts among starts in epics, {_LATELY}.",
    "recent_token_saving_ratio": f"1 - warm mean / cold mean, in raw tokens, {_LATELY}.",
    "recent_cost_saving_ratio": f"1 - warm mean / cold mean, in dollars, {_LATELY}.",
    "recent_time_saving_ratio": f"1 - warm mean / cold mean, in seconds, {_LATELY}.",
}
_COUNTERS = {
    "events": "Events in the log.",
    "claims": "Claims, by start.",
    "completions": "Attempts that ended as done.",
    "releases": "Attempts that ended as released or failed.",
    "heartbeat_losses": "Attempts that ended as lost.",
    "attempts": "Attempts that have ended, by outcome and by the context that they began with.",
    "attempt_seconds": "How long they took.",
    "cost_usd": "What they cost, in US dollars.",
    "tokens": "The tokens that they used.",
}
_ENDINGS = {
    "completions": (Outcome.DONE,),
    "releases": (Outcome.RELEASED, Outcome.FAILED),
    "heartbeat_losses": (Outcome.LOST,),
}


class Metrics(Collector):
    def __init__(self, queues: Mapping[str, Client]) -> None:
        self._queues = queues
        self._lock = Lock()
        self._counted: dict[str, Samples] = {}

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(f"warp_{name}", meaning, kind)
            for kind, table in (("gauge", _GAUGES), ("counter", _COUNTERS))
            for name, meaning in table.items()
        }
        for queue in self._queues:
            for (name, labels), value in self._sample(queue).items():
                full_name = f"warp_{name}_total" if name in _COUNTERS else f"warp_{name}"
                families[name].add_sample(full_name, {"queue": queue, **dict(labels)}, value)
        return (family for family in families.values() if family.samples)

    def _sample(self, queue: str) -> Samples:
        with self._lock:
            try:
                gauges, counters = read_snapshot(self._queues[queue], _read)
            except WarpError:
                return {("up", ()): 0}
            # A claim that ends during a scrape can be missed, and a dip would pass for a restart.
            before = self._counted.get(queue, counters)
            if counters["events", ()] >= before["events", ()]:
                counters = {key: max(value, before.get(key, 0)) for key, value in counters.items()}
            self._counted[queue] = counters
            return gauges | counters


def _read(snapshot: Snapshot) -> tuple[Samples, Samples]:
    return _standing(snapshot) | _recent(snapshot), _counters(snapshot)


def _standing(snapshot: Snapshot) -> Samples:
    source, summary = snapshot.source, snapshot.source.summary
    projector, counts = projector_line(snapshot.history.stored, snapshot.seen), dict(summary.counts)
    plain = {
        "up": 1,
        "projector_up": projector.running,
        "projector_lag_requests": projector.lag,
        "projector_lag_seconds": projector.lag_seconds,
        "paused": summary.paused,
        "ready_tickets": counts.pop("ready"),
        "withheld_tickets": counts.pop("withheld"),
        "needs_you": needs_you(source, snapshot.now, 0)[1],
        "affinities": len(source.live_affinities(snapshot.now)),
        "holds": len(live_holds(source, snapshot.now)),
        "waiting_runs": sum(
            (run.waiting_until or inf) > snapshot.now
            for run in summary.runs_at(snapshot.now)
            if run.waiting_for
        ),
    }
    samples: Samples = {(name, ()): value for name, value in plain.items()}
    return samples | {("tickets", (("status", name),)): count for name, count in counts.items()}


def _recent(snapshot: Snapshot) -> Samples:
    head = snapshot.source.summary.seq
    since = snapshot.log.pick([head - _RECENT + 1])[0].at if head > _RECENT else None
    found = stats(snapshot.source, since, snapshot.now)
    starts = found.warm_starts + found.cold_starts
    ratios = {
        "recent_warm_ratio": found.warm_starts / starts if starts else None,
        "recent_token_saving_ratio": found.tokens.saving,
        "recent_cost_saving_ratio": found.cost_usd.saving,
        "recent_time_saving_ratio": found.seconds.saving,
    }
    return {(name, ()): value for name, value in ratios.items() if value is not None}


def _counters(snapshot: Snapshot) -> Samples:
    source = snapshot.source
    groups = totals(source, numbers_between(source, None))
    live = Counter(
        start_of(each.parent_id, each.warm)
        for each in live_work(source)
        if each.claim <= source.summary.seq
    )
    samples: Samples = {("events", ()): source.summary.seq}
    for start in get_args(Start):
        ended = count_of(group for group in groups if group.start == start)
        samples["claims", (("start", start),)] = ended + live[start]
    for name, outcomes in _ENDINGS.items():
        samples[name, ()] = count_of(group for group in groups if group.outcome in outcomes)

    # Every series exists from the start, or `rate()` would miss its first step.
    kinds: dict[tuple[Outcome, Context | None], list[Group]] = {
        (outcome, context): [] for outcome in Outcome for context in (None, *get_args(Context))
    }
    for group in groups:
        kinds[group.outcome, group.context].append(group)
    for (outcome, context), alike in kinds.items():
        labels = (("outcome", outcome.value), ("context", context or "none"))
        samples["attempts", labels] = count_of(alike)
        samples["attempt_seconds", labels] = round(sum_of(alike, "seconds").total, 3)
        samples["cost_usd", labels] = round(sum_of(alike, "cost_usd").total, 9)
        samples["tokens", labels] = sum_of(alike, "tokens").total
    return samples
