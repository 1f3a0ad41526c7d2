"""The Redis commands by which a client sends requests and collects replies."""

import os

from dispatcher.client.transport.steps import SILENCE, Exchange
from events.checks import check
from events.commands import pack
from events.encoding import encode
from events.errors import BadInput
from events.keys import Keys
from events.limits import REQUEST_BYTES
from events.requests import Request

_UNSYNCED = b"redis.set_repl(redis.REPL_REPLICA)"
_POST_UNSYNCED = _UNSYNCED + b" redis.call('XADD', KEYS[1], '*', 'requests', ARGV[1])"
TRY_UNSYNCED = pack((b"EVAL", _UNSYNCED, 0))
"""An error in reply means that `post_unsynced` would fail."""


class Mailbox:
    """An inbox of one's own, and the commands that use it."""

    def __init__(self, keys: Keys) -> None:
        self._name = os.urandom(8).hex()
        self._requests = keys.requests.encode()
        self.collect = pack(("BLPOP", keys.inbox(self._name), SILENCE))

    def seal(self, exchange: Exchange) -> bytes:
        request = Request(exchange.id, self._name, exchange.ask, exchange.deadline, exchange.by)
        try:
            payload = encode(request)
        except UnicodeEncodeError:
            check(exchange.ask)  # which names the field
            raise BadInput("bad_input", "The request is not valid UTF-8.") from None
        if len(payload) > REQUEST_BYTES:
            check(exchange.ask)
            raise BadInput("too_large", f"The request passes the limit of {REQUEST_BYTES} bytes.")
        return payload

    def post(self, payloads: bytes) -> bytes:
        return pack((b"XADD", self._requests, b"*", b"requests", payloads))

    def post_unsynced(self, payloads: bytes) -> bytes:
        """The same, left out of the append-only file, which saves the wait for one disk sync of
        two. A request that a crash loses has had no answer, so its sender sends it again."""
        return pack((b"EVAL", _POST_UNSYNCED, b"1", self._requests, payloads))
