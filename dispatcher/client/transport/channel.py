"""A connection and an inbox, used by one blocking call at a time."""

import os
from typing import Any

from redis.exceptions import ResponseError, TimeoutError

from dispatcher.client.transport.link import Link
from dispatcher.client.transport.steps import Exchange
from dispatcher.client.transport.wire import TRY_UNSYNCED, Mailbox
from events.commands import pack
from events.encoding import decode_replies
from events.replies import Answer

_REPLIES_ON = pack(("CLIENT", "REPLY", "ON"))
_NO_RECEIPT = pack(("CLIENT", "REPLY", "SKIP"))


class Channel:
    """A connection's first request, and one whose answer may be long in coming, is a plain XADD,
    whose receipt shows any refusal. The others go without a receipt, which would wake the process
    a second time, and unsynced. If one of those gets no answer, it is sent again as a first."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._mailbox = Mailbox(link.keys)
        self._connection: Any = None
        self._node = link.node
        self._may_skip = self._may_script = False
        self.pid = os.getpid()

    def exchange(self, step: Exchange) -> Answer | None:
        mailbox = self._mailbox
        payload = mailbox.seal(step) if step.send else None
        is_open = self._connection is not None and self._node is self._link.node
        quick = payload is not None and is_open and not getattr(step.ask, "wait", 0)
        unreceipted = quick and self._may_skip
        post = mailbox.post_unsynced if unreceipted and self._may_script else mailbox.post
        commands = mailbox.collect if payload is None else post(payload) + mailbox.collect
        try:
            if not is_open:
                self._open(commands)
            else:
                self._send(_NO_RECEIPT + commands if unreceipted else commands)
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
        self._send(_REPLIES_ON + TRY_UNSYNCED + commands)
        self._may_skip, self._may_script = self._was_allowed(), self._was_allowed()

    def _was_allowed(self) -> bool:
        try:
            self._connection.read_response()
        except ResponseError:  # by an ACL or a proxy
            return False
        return True

    def _send(self, commands: bytes) -> None:
        self._connection.send_packed_command([commands], check_health=False)
