"""The names of a queue's keys in Redis. One hash tag keeps them all on one cluster node."""

import re
from urllib.parse import unquote

from events.values import Holder, TicketId

_RESERVED = re.compile("[%:{}]")


def escape(name: str) -> str:
    """Percent-encode the characters that give a key its structure."""
    return _RESERVED.sub(lambda found: f"%{ord(found[0]):02X}", name)


class Keys:
    """Where one queue keeps its log, its projections and its operational state."""

    def __init__(self, queue: str) -> None:
        self.queue = queue
        self.prefix = prefix = f"warp:{{{escape(queue)}}}:"

        self.events = prefix + "events"

        self.summary = prefix + "summary"
        self.tickets = prefix + "tickets"
        self.bodies = prefix + "bodies"
        self.families = prefix + "families"
        self.holders = prefix + "holders"
        self.attempts = prefix + "attempts"
        self.ready = prefix + "ready"
        self.catalog = prefix + "catalog"
        self.history = prefix + "history"
        self.affinities = prefix + "affinity:"

        self.requests = prefix + "requests"
        self.inboxes = prefix + "inbox:"
        self.leader = prefix + "leader"
        self.progress = prefix + "progress"
        self.answers = prefix + "answers"
        self.leases = prefix + "leases"
        self.drift = prefix + "drift"

    def affinity(self, holder: Holder, parent: TicketId) -> str:
        return f"{self.affinities}{escape(holder)}:{escape(parent)}"

    def affinity_pair(self, key: str) -> tuple[Holder, TicketId]:
        holder, _, parent = key.removeprefix(self.affinities).partition(":")
        return unquote(holder), unquote(parent)

    def affinity_named(self, key: bytes) -> tuple[Holder, TicketId] | None:
        """The pair behind a key found in Redis, unless warp could not have written that key."""
        pair = self.affinity_pair(key.decode(errors="replace"))
        return pair if self.affinity(*pair).encode() == key else None

    def draft(self, key: str) -> str:
        """Where the replacement for one of the queue's keys is put together."""
        return f"{self.prefix}draft:{key.removeprefix(self.prefix)}"

    def inbox(self, name: str) -> str:
        return self.inboxes + name

    @staticmethod
    def pattern(prefix: str) -> str:
        """A SCAN pattern for the keys that start with `prefix`."""
        return re.sub(r"[*?\[\]\\]", r"\\\g<0>", prefix) + "*"
