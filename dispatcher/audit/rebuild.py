"""Asking the projector to rebuild the projections, and waiting until it has."""

import secrets
import time
from collections.abc import Iterable
from typing import Any

from dispatcher.audit.affinity_keys import stored_keys
from dispatcher.audit.soundness import whole_length
from dispatcher.client.sync_client import Client
from dispatcher.progress import Progress, unseen
from events import requests
from events.checks import MOST_KEYS
from events.facts import FORMAT
from events.replies import Rebuilding
from projections.redis.contents import in_groups
from projections.redis.stored import Stored

_POLL = 0.05
_SLOWEST_FOLD = 10_000  # events a second


def rebuild(client: Client, progress: Progress = unseen) -> int:
    """Replace every projection. Returns the number of events, having read each of them first."""
    events = client.read(lambda stored, _: _read_through(stored, progress))
    rebuild_trusted(client, events, progress)
    return events


def rebuild_trusted(client: Client, events: int, progress: Progress) -> None:
    """The same for a log that is known to be whole."""
    replace_projections(client, events, progress)
    found = client.read(lambda stored, _: stored_keys(stored.redis, stored.keys))
    rewrite_affinities(client, found, events)


def replace_projections(client: Client, events: int, progress: Progress) -> None:
    """Everything but stray affinity keys, which only a scan can find."""
    progress("Rebuilding", 0, None)
    # A projector that takes over does not know the job, and so starts it again.
    job = requests.Rebuild(secrets.token_hex(8), FORMAT)
    while isinstance(answer := ask_patiently(client, job, events), Rebuilding):
        progress("Rebuilding", answer.slices, None)
        time.sleep(_POLL)


def rewrite_affinities(client: Client, keys: Iterable[bytes], events: int) -> None:
    prefix = client.session.link.keys.affinities.encode()
    for group in in_groups(keys, MOST_KEYS):
        names = tuple(key.removeprefix(prefix) for key in group)
        ask_patiently(client, requests.RewriteAffinities(names), events)


def ask_patiently(client: Client, ask: requests.Ask, events: int) -> Any:
    """A projector that meets damage reads the whole log again before it answers."""
    session = client.session
    return client.run(session.send(ask, timeout=session.timeout + events / _SLOWEST_FOLD))


def _read_through(stored: Stored, progress: Progress) -> int:
    length = whole_length(stored)
    for page in stored.log.pages(through=length):
        progress("Reading the log", page[-1].seq, length)
    return length
