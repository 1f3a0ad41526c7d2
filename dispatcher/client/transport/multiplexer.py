"""Two connections that carry the requests of every async client of a queue in one event loop."""

import asyncio
import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from redis.asyncio import ConnectionPool
from redis.exceptions import ConnectionError, ResponseError

from dispatcher.client.transport.link import Link
from dispatcher.client.transport.steps import SILENCE, Exchange, Work
from dispatcher.client.transport.wire import Mailbox
from dispatcher.redis import OPTIONS, SOCKET_TIMEOUT
from events.encoding import decode_replies
from events.errors import WarpError
from events.limits import REQUESTS_PER_ENTRY
from events.replies import Answer, claim_in
from events.requests import Return
from events.values import Caller

_BYTES_PER_ENTRY = 1024 * 1024
_RETURN_DEADLINE = 60_000
_THREADS = 8


class Multiplexer:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.users = 0
        self.abandoned: dict[str, tuple[Caller, int]] = {}
        self.loop = asyncio.get_running_loop()
        self._mailbox = Mailbox(link.keys)
        self._pending: dict[str, asyncio.Future[Answer | None]] = {}
        self._early: dict[str, Answer] = {}  # came while their callers were looking at the server
        self._silent: set[str] = set()
        self._cut_off: set[str] = set()  # sent on connections that have since been lost
        self._outbox: dict[str, bytes] = {}
        self._posted = asyncio.Event()
        self._heard_at = 0.0
        self._running: asyncio.Task[None] | None = None
        # Not the loop's own threads, which the agents may have filled with hours of work.
        self._threads = ThreadPoolExecutor(_THREADS, "warp")
        self._look: asyncio.Future[None] | None = None
        self._closed = False

    @property
    def unsettled(self) -> bool:
        """Whether an answer may be on its way."""
        return bool(self.abandoned or self._pending)

    async def work(self, step: Work) -> Any:
        """Run a step on a thread. All who would look at the server share the look under way."""
        if self._closed:
            raise _closed()
        if step.run != self.link.look_again:
            return await self.loop.run_in_executor(self._threads, step.run)
        if self._look is None or self._look.done():
            self._look = self.loop.run_in_executor(self._threads, step.run)
        return await asyncio.shield(self._look)

    def exchange(self, step: Exchange) -> "asyncio.Future[Answer | None]":
        if self._closed:
            raise _closed()
        future = self.loop.create_future()
        if self._early and step.id in self._early:
            future.set_result(self._early[step.id])
            return future
        if step.send:
            self._cut_off.discard(step.id)
            self._post(step)
        elif step.id in self._cut_off:
            future.set_exception(ConnectionError("The connection was lost"))
            return future
        self._pending[step.id] = future
        return future

    def finish(self, step: Exchange) -> None:
        """Forget an exchange that met a silence or an error on its way."""
        self._silent.discard(step.id)
        self._cut_off.discard(step.id)
        self._early.pop(step.id, None)

    def abandon(self, step: Exchange, answer: Answer | None) -> None:
        """The caller was cancelled: any claim that its request brings is handed back."""
        self._pending.pop(step.id, None)
        answer = answer or self._early.get(step.id)
        if (caller := getattr(step.ask, "caller", None)) is not None:
            self.abandoned[step.id] = (caller, step.deadline + _RETURN_DEADLINE)
            if answer is not None:
                self._hand_back(step.id, answer)

    async def close(self) -> None:
        self._closed = True
        self._fail(set(self._pending), _closed())
        if (running := self._running) is not None:
            running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await running
        self._threads.shutdown(wait=False)
        self.link.close()

    def _post(self, step: Exchange) -> None:
        self._outbox[step.id] = self._mailbox.seal(step)
        self._posted.set()
        if self._running is None:
            self._running = self.loop.create_task(self._run())

    def _hand_back(self, request_id: str, answer: Answer) -> None:
        caller, _ = self.abandoned.pop(request_id)
        if claim := claim_in(answer):
            ask = Return(caller, claim.id, claim.claim)
            deadline = self.link.now() + _RETURN_DEADLINE
            self.abandoned[f"{request_id}r"] = (caller, deadline)
            self._post(Exchange(f"{request_id}r", ask, deadline, ""))

    async def _run(self) -> None:
        # One watch covers both connections: a timeout on each read would cost more than the read.
        options = OPTIONS | {"socket_timeout": None}
        node = self.link.node
        pool: Any = ConnectionPool.from_url(self.link.server.address.url(node), **options)
        writer, reader = pool.make_connection(), pool.make_connection()
        self._heard_at = self.loop.time()
        jobs = [asyncio.create_task(job) for job in (self._write(writer), self._read(reader))]
        try:
            await self._watch(jobs, node)
        except Exception as error:  # whatever it is, no caller may be left waiting
            self._outbox = {}
            self._fail(set(self._pending), error)
            self._cut_off = set(self._silent)
        finally:
            self._running = None
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
            for connection in (writer, reader):
                await connection.disconnect(nowait=True)

    async def _watch(self, jobs: "list[asyncio.Task[None]]", node: object) -> None:
        """Report silences, until a connection fails."""
        while True:
            waiting, heard_at, began = set(self._pending), self._heard_at, self.loop.time()
            done, _ = await asyncio.wait(jobs, timeout=SILENCE, return_when="FIRST_COMPLETED")
            for job in done:
                job.result()
            if node != self.link.node:
                raise ConnectionError("The queue has moved to another node")
            if heard_at == self._heard_at and began - heard_at > SOCKET_TIMEOUT:
                raise ConnectionError("The server has gone silent")
            self._silent.update(waiting.intersection(self._pending))
            for future in self._take_pending(waiting):
                future.set_result(None)
            now = self.link.now()
            self.abandoned = {id: entry for id, entry in self.abandoned.items() if entry[1] > now}

    def _fail(self, ids: set[str], error: Exception) -> None:
        self._silent.update(ids.intersection(self._pending))
        for future in self._take_pending(ids):
            future.set_exception(error)

    def _take_pending(self, ids: set[str]) -> "list[asyncio.Future[Answer | None]]":
        futures = (self._pending.pop(id, None) for id in ids)
        return [future for future in futures if future is not None and not future.done()]

    async def _write(self, connection: Any) -> None:
        while True:
            await self._posted.wait()
            self._posted.clear()
            outbox, self._outbox = self._outbox, {}
            for entry in _entries(outbox):
                command = self._mailbox.post(b"\n".join(entry.values()))
                await connection.send_packed_command(command, check_health=False)
                try:
                    await connection.read_response()
                except ResponseError as error:
                    # Only these were turned away. The others may yet be served, and are resent.
                    self._fail(set(entry), error)
                    raise ConnectionError(str(error)) from error

    async def _read(self, connection: Any) -> None:
        while True:
            await connection.send_packed_command(self._mailbox.collect, check_health=False)
            popped = await connection.read_response()
            self._heard_at = self.loop.time()
            for reply in decode_replies(popped[1]) if popped else ():
                future = self._pending.get(reply.id)
                if future is not None and not future.done():
                    del self._pending[reply.id]
                    future.set_result(reply.answer)
                elif reply.id in self.abandoned:
                    self._hand_back(reply.id, reply.answer)
                elif future is not None or reply.id in self._silent:
                    self._early[reply.id] = reply.answer


def _entries(outbox: dict[str, bytes]) -> Iterator[dict[str, bytes]]:
    """The requests, in as few entries of the stream as the limits allow."""
    entry: dict[str, bytes] = {}
    size = 0
    for request_id, payload in outbox.items():
        size += len(payload)
        if entry and (size > _BYTES_PER_ENTRY or len(entry) == REQUESTS_PER_ENTRY):
            yield entry
            entry, size = {}, len(payload)
        entry[request_id] = payload
    if entry:
        yield entry


def _closed() -> WarpError:
    return WarpError("closed", "The client was closed while this call was under way.")
