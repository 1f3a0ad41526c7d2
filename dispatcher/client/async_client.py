"""`AsyncClient`: the calls, awaited."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from redis.exceptions import RedisError

from dispatcher.client import calls
from dispatcher.client.arguments import type_checked
from dispatcher.client.session import TIMEOUT, Identity, Session
from dispatcher.client.transport.link import Link, locate, queue_keys
from dispatcher.client.transport.multiplexer import Multiplexer
from dispatcher.client.transport.steps import Call, Exchange, Work
from dispatcher.client.working import work_awaiting
from events.errors import WarpError
from events.requests import Ping

P = ParamSpec("P")
T = TypeVar("T")

_CLOSING_TIMEOUT = 2.0

_shared: dict[tuple[asyncio.AbstractEventLoop, str, str], Multiplexer] = {}


def _awaited(
    call: Callable[Concatenate[Session, P], Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    checked = type_checked(call)

    @functools.wraps(call)
    async def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await client.run(checked(client.session, *args, **kwargs))

    return method


class AsyncClient:
    """`Client` for asyncio. The clients of one queue share two connections, so make one per agent.

    A call that is cancelled hands back any claim that it would have returned.
    """

    @type_checked
    def __init__(
        self,
        url: str | None = None,
        queue: str | None = None,
        agent: str | None = None,
        loop: str | None = None,
        affinity_scope: str | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._server, self._keys = locate(url), queue_keys(queue)
        self._identity, self._timeout = Identity(agent, loop, affinity_scope), timeout
        self._joined: tuple[Multiplexer, Session] | None = None

    ready = _awaited(calls.ready)
    next = _awaited(calls.take_next)
    working = work_awaiting
    claim = _awaited(calls.claim)
    heartbeat = _awaited(calls.heartbeat)
    complete = _awaited(calls.complete)
    release = _awaited(calls.release)
    ask = _awaited(calls.ask)
    hand_back = _awaited(calls.hand_back)
    add = _awaited(calls.add)
    edit = _awaited(calls.edit)
    reject = _awaited(calls.reject)
    approve = _awaited(calls.approve)
    show = _awaited(calls.show)
    tickets = _awaited(calls.tickets)
    affinities = _awaited(calls.affinities)
    why = _awaited(calls.why)
    send = _awaited(calls.send)
    read = _awaited(calls.read)

    @property
    def session(self) -> Session:
        return self._join()[1]

    async def run(self, call: Call[T]) -> T:
        """Carry out the steps of a call."""
        multiplexer, _ = self._join()
        exchange, future = None, None
        try:
            step = next(call)
            while True:
                try:
                    if isinstance(step, Exchange):
                        if exchange is not None and exchange is not step:
                            multiplexer.finish(exchange)
                        exchange, future = step, multiplexer.exchange(step)
                        result: Any = await future
                    elif isinstance(step, Work):
                        result = await multiplexer.work(step)
                    else:
                        await asyncio.sleep(step.seconds)
                        result = None
                except RedisError as error:
                    step = call.throw(error)
                else:
                    step = call.send(result)
        except StopIteration as finished:
            value: T = finished.value
            return value
        except asyncio.CancelledError:
            if exchange is not None and future is not None:
                answered = future.done() and not future.cancelled() and not future.exception()
                multiplexer.abandon(exchange, future.result() if answered else None)
            raise
        finally:
            if exchange is not None:
                multiplexer.finish(exchange)

    async def close(self) -> None:
        """Let go of the connections. Using the client again opens new ones."""
        if self._joined is None:
            return
        multiplexer, session = self._join()
        try:
            if multiplexer.users == 1 and multiplexer.unsettled:
                # One round brings the answers to cancelled calls, the next their claims' return.
                with contextlib.suppress(WarpError):
                    await self.run(session.send(Ping(), timeout=_CLOSING_TIMEOUT))
                    await self.run(session.send(Ping(), timeout=_CLOSING_TIMEOUT))
        finally:
            if self._joined is not None:  # else another task has closed it meanwhile
                self._joined = None
                multiplexer.users -= 1
                if not multiplexer.users:
                    del _shared[multiplexer.loop, self._server.url, self._keys.queue]
                    await multiplexer.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _join(self) -> tuple[Multiplexer, Session]:
        """The connections of the running loop: a client may outlive one `asyncio.run`."""
        loop = asyncio.get_running_loop()
        if self._joined is None or self._joined[0].loop is not loop:
            for ended in [name for name in list(_shared) if name[0].is_closed()]:
                _shared.pop(ended, None)
            name = (loop, self._server.url, self._keys.queue)
            multiplexer = _shared.get(name) or Multiplexer(Link(self._server, self._keys))
            self._joined = multiplexer, Session(multiplexer.link, self._identity, self._timeout)
            _shared[name] = multiplexer
            multiplexer.users += 1
        return self._joined
