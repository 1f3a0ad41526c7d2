"""Replies on their way out, and the memory of them that makes a repeated request act once."""

from heapq import heappop, heappush

import msgspec

from events.encoding import encode
from events.keys import Keys
from events.replies import Answer, Nothing, Reply
from events.values import Millis
from projections.redis.layout import Write

Address = tuple[str, str]
"""A request's inbox and id."""

INBOX_LIFE: Millis = 60_000
_GRACE: Millis = 15_000  # for clients to come back after an outage


class _Batch(msgspec.Struct, array_like=True, gc=False):
    deadline: Millis
    addresses: list[Address]
    replies: list[bytes]
    waiting: list[Address] = []


_encode_batch = msgspec.msgpack.Encoder().encode
_decode_batch = msgspec.msgpack.Decoder(_Batch).decode


class Answers:
    """An answer is remembered until its request's deadline, when a repeat could no longer act."""

    def __init__(self, keys: Keys, stored: dict[str, bytes], forgotten: Millis) -> None:
        self._keys = keys
        self.given: dict[Address, bytes] = {}
        self.forgotten = forgotten  # the latest deadline among the answers no longer known
        self._batches: list[tuple[Millis, int, list[Address]]] = []  # a heap
        self._keep_until: Millis = 0
        self._number = max(map(int, stored), default=0)
        self._fresh = _Batch(0, [], [])
        self._outgoing: dict[str, list[bytes]] = {}
        waiting: dict[Address, Millis] = {}
        for number, value in stored.items():
            batch = _decode_batch(value)
            waiting.update(dict.fromkeys(batch.waiting, batch.deadline))
            self.given.update(zip(batch.addresses, batch.replies, strict=True))
            heappush(self._batches, (batch.deadline, int(number), batch.addresses))
        for address, deadline in waiting.items():
            if address not in self.given:
                self.give(address, Nothing(), deadline)

    def withhold(self, address: Address, deadline: Millis) -> None:
        """Note that an agent waits, so that the next leader tells it to ask again."""
        self._fresh.waiting.append(address)
        self._fresh.deadline = max(self._fresh.deadline, deadline)

    def give(self, address: Address, answer: Answer, deadline: Millis) -> None:
        """Send an answer and remember it."""
        self.given[address] = reply = encode(Reply(address[1], answer))
        fresh = self._fresh
        fresh.addresses.append(address)
        fresh.replies.append(reply)
        if deadline > fresh.deadline:
            fresh.deadline = deadline
        self.send(address[0], reply)

    def tell(self, address: Address, answer: Answer) -> None:
        """Send an answer that a repeat would get again anyway."""
        self.send(address[0], encode(Reply(address[1], answer)))

    def send(self, inbox: str, reply: bytes) -> None:
        self._outgoing.setdefault(inbox, []).append(reply)

    def repeat_latest(self) -> None:
        """Send the last stored batch again: a commit that broke off never reached its replies."""
        if self._batches:
            _, _, addresses = max(self._batches, key=lambda batch: batch[1])
            for address in addresses:
                self.send(address[0], self.given[address])

    def outlast_outage(self, now: Millis) -> None:
        self._keep_until = now + _GRACE

    def remember(self) -> list[Write]:
        """The write that stores this batch's answers."""
        if not (self._fresh.addresses or self._fresh.waiting):
            return []
        fresh, self._fresh = self._fresh, _Batch(0, [], [])
        self._number += 1
        heappush(self._batches, (fresh.deadline, self._number, fresh.addresses))
        return [("HSET", self._keys.answers, (self._number, _encode_batch(fresh)))]

    def forget(self, now: Millis) -> list[Write]:
        gone = []
        while self._batches and self._batches[0][0] < now and now >= self._keep_until:
            deadline, number, addresses = heappop(self._batches)
            self.forgotten = max(self.forgotten, deadline)
            gone.append(number)
            for address in addresses:
                self.given.pop(address, None)
        return [("HDEL", self._keys.answers, gone)] if gone else []

    def deliveries(self) -> list[Write]:
        """One list element for each inbox, with one reply a line."""
        outgoing, self._outgoing = self._outgoing, {}
        writes: list[Write] = []
        for inbox, replies in outgoing.items():
            key = self._keys.inbox(inbox)
            writes.append(("RPUSH", key, (b"\n".join(replies),)))
            writes.append(("PEXPIRE", key, (INBOX_LIFE,)))
        return writes
