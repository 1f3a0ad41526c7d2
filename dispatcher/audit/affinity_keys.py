"""Comparing the affinity keys, and their time to live, with the grants in the log."""

from collections.abc import Iterator

from redis import Redis

from dispatcher.audit.comparison import PAGE, Looks
from dispatcher.audit.findings import Finding, Kind, readable
from events.encoding import encode
from events.keys import Keys
from events.times import roughly
from events.values import Holder, Millis, TicketId
from projections.readiness import terminal_at_or_above
from projections.redis.contents import in_groups
from projections.state import State

# A key's life starts at its commit, which can trail the decision by a leader's whole lease.
_LATE: Millis = 5000
_EARLY: Millis = 250
_ABSENT, _ETERNAL = -2, -1  # what PTTL answers

Fault = tuple[Kind, str]


def stored_keys(redis: Redis, keys: Keys) -> set[bytes]:
    return set(redis.scan_iter(Keys.pattern(keys.affinities), count=PAGE))


def compare_affinities(looks: Looks) -> Iterator[tuple[bytes, Finding]]:
    """Each faulty key with its finding."""
    keys, state = looks.keys, looks.expected.state
    granted = {keys.affinity(*grant[:2]).encode() for grant in state.affinities(state.at)}
    for names in in_groups(sorted(granted | stored_keys(looks.redis, keys))):
        values, *lives = looks.take(("MGET", *names), *(("PTTL", name) for name in names))
        for name, value, life in zip(names, values, lives, strict=True):
            key, pair = readable(name), keys.affinity_named(name)
            if pair is None:
                if life != _ABSENT:
                    yield name, Finding(kind="no_grant", key=key, message=f"{key} has no grant.")
            elif fault := _fault(state, *pair, value, life, looks.now):
                (kind, what), (holder, parent) = fault, pair
                message = f"The affinity of {holder} in {parent} {what}."
                about = Finding(
                    kind=kind, message=message, key=key, agent_id=holder, parent_id=parent
                )
                yield name, about


def _fault(
    state: State, holder: Holder, parent: TicketId, value: bytes | None, life: Millis, now: Millis
) -> Fault | None:
    grant = state.affinity(holder, parent, now - _LATE)
    left = grant.expires_at - now if grant else 0
    if life == _ABSENT:
        return ("no_key", "is granted in the log, but has no key") if left > _EARLY else None
    if grant is None:
        if parent in state.tickets and (ended := terminal_at_or_above(state.tickets, parent)):
            return "outlived_parent", f"still has a key, though {ended.id} is {ended.status}"
        return "no_grant", "has a key, but no live grant in the log"
    if value is None:
        return "wrong_type", "has a key that is not a string"
    due = f"should end in {roughly(left)}" if left > 0 else "should have ended"
    if life == _ETERNAL:
        return "no_ttl", f"has no TTL, and {due}"
    if not left - _EARLY <= life <= left + _LATE:
        kind: Kind = "ttl_too_long" if life > left else "ttl_too_short"
        return kind, f"has a TTL of {roughly(life)}, and {due}"
    if value != encode(grant):
        return "wrong_grant", "has a key whose value differs from the log"
    return None
