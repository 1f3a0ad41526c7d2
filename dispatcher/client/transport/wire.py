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
