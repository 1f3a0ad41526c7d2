"""A connection and an inbox, used by one blocking call at a time."""

import os

from redis.exceptions import ResponseError, TimeoutError

from dispatcher.client.transport.link import Link
from dispatcher.client.transport.steps import Exchange
from dispatcher.client.transport.wire import Mailbox
from dispatcher.redis.line import Line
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
        self._line: Line | None = None
        self._node = link.node
        self._may_skip = False
        self.pid = os.getpid()

    def exchange(self, step: Exchange) -> Answer | None:
        mailbox, line = self._mailbox, self._line
        post = mailbox.post(mailbox.seal(step)) if step.send else b""
        unreceipted = False
        try:
            if line is None or self._node is not self._link.node:
                line = self._open(post + mailbox.collect)
            elif unreceipted := self._may_skip and step.send and not getattr(step.ask, "wait", 0):
                line.send(_NO_RECEIPT + post + mailbox.collect)
            else:
                line.send(post + mailbox.collect)
            if step.send and not unreceipted:
                line.receive()
            while (popped := line.receive()) is not None:
                for reply in decode_replies(popped[1]):
                    if reply.id == step.id:
                        return reply.answer
                line.send(mailbox.collect)
            if unreceipted:  # Redis may have turned it away; the next copy will show that
                raise TimeoutError("No answer came")
        except BaseException:
            self.close()
            raise
        return None

    def close(self) -> None:
        if self._line is not None:
            self._line.close()
            self._line = None

    def _open(self, commands: bytes) -> Line:
        self.close()
        self._node = self._link.node
        self._line = line = Line(self._link.redis)
        line.send(_REPLIES_ON + commands)
        try:
            line.receive()
        except ResponseError:  # an ACL or a proxy may not allow it
            self._may_skip = False
        else:
            self._may_skip = True
        return line
