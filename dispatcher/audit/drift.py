"""Checking a queue against its log, and having the projector put right what differs."""

from collections import Counter

from msgspec import Struct

from dispatcher.audit.affinity_keys import compare_affinities
from dispatcher.audit.comparison import PAGE, Looks, compare_projections
from dispatcher.audit.consumer import Consumer
from dispatcher.audit.expected import Expected
from dispatcher.audit.findings import Finding
from dispatcher.audit.rebuild import ask_patiently, replace_projections, rewrite_affinities
from dispatcher.audit.soundness import whole_length
from dispatcher.client.sync_client import Client
from dispatcher.progress import Progress, unseen
from events import requests
from events.errors import Unreachable
from projections.redis.stored import Stored


class Drift(Struct, frozen=True):
    """The findings by where they lie. The log was examined up to event `events`."""

    events: int
    new_events: int
    in_log: list[Finding]
    in_affinities: dict[bytes, Finding]
    in_projections: list[Finding]

    @property
    def findings(self) -> list[Finding]:
        return [*self.in_log, *self.in_affinities.values(), *self.in_projections]


def find_drift(client: Client, progress: Progress = unseen, page: int = PAGE) -> Drift:
    """It needs no projector, and writes nothing but its own place and findings.

    `page` is how many events or entries it asks Redis for at once.
    """
    try:
        client.read(lambda stored, _: stored.check_whole())  # waits for a mending under way
    except Unreachable as error:
        if error.code != "projections_damaged":
            raise
    return client.read(lambda stored, _: _find(stored, progress, page))


def repair(client: Client, drift: Drift, progress: Progress = unseen) -> None:
    if drift.in_projections:
        replace_projections(client, drift.events, progress)
    rewrite_affinities(client, drift.in_affinities, drift.events)
    found: dict[str, int] = dict(Counter(finding.kind for finding in drift.findings))
    ask_patiently(client, requests.Repair(drift.events, found), drift.events)


def _find(stored: Stored, progress: Progress, page: int) -> Drift:
    expected = Expected(stored.log, stored.keys)
    consumer = Consumer(stored, expected, progress, page)
    in_log = consumer.run(whole_length(stored))
    events = expected.state.seq
    progress("Comparing", 0, None)
    expected.fill()
    looks = Looks(stored, expected, page)
    in_projections = list(compare_projections(looks, progress))
    return Drift(events, consumer.examined, in_log, dict(compare_affinities(looks)), in_projections)
