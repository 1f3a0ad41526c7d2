"""A connection and an inbox, used by one blocking call at a time."""

import os
from typing import Any

from redis.exceptions import ResponseError, TimeoutError

from dispatcher.client.transport.link import Link
from dispatcher.client.transport.steps import Exchange
from dispatcher.client.transport.wire import Mailbox
from events.commands import pack
from events.encoding import decode_replies
from events.replies import Answer

_REPLIES_ON = pack(("CLIENT", "REPLY", "ON"))
_NO_RECEIPT = pack(("CLIENT", "REPLY", "SKIP"))


class Channel:
    """XADD's receipt would wake the process a second time for each request. So it is asked for
    only with a connection's first request, and with one whose answer may be long in coming."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._mailbox = Mailbox(link.keys)
        self._connection: Any = None
        self._node = link.node
        self._may_skip = False
        self.pid = os.getpid()

    def exchange(self, step: Exchange) -> Answer | None:
        mailbox = self._mailbox
        commands = (mailbox.post(mailbox.seal(step)) if step.send else b"") + mailbox.collect
        unreceipted = False
        try:
            if self._connection is None or self._node is not self._link.node:
                self._open(commands)
            elif unreceipted := self._may_skip and step.send and not getattr(step.ask, "wait", 0):
                self._send(_NO_RECEIPT + commands)
            else:
                self._send(commands)
            if step.send and not unreceipted:
                self._connection.read_response()
            while (popped := self._connection.read_response()) is not None:
                for reply in decode_replies(popped[1]):
                    if reply.id == step.id:
                        return reply.answer
                self._send(mailbox.collect)
            if unreceipted:  # Redis may have turned it away; the next copy will show that
                raise TimeoutError("No answer came")
        except BaseException:
            self.close()
            raise
        return None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.disconnect()
            self._connection = None

    def _open(self, commands: bytes) -> None:
        self.close()
        self._node = self._link.node
        pool: Any = self._link.redis.connection_pool
        self._connection = pool.make_connection()
        self._send(_REPLIES_ON + commands)
        try:
            self._connection.read_response()
        except ResponseError:  # an ACL or a proxy may not allow it
            self._may_skip = False
        else:
            self._may_skip = True

    def _send(self, commands: bytes) -> None:
        self._connection.send_packed_command([commands], check_health=False)
