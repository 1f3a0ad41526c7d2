"""`Client`: the calls, carried out blocking."""

import functools
import os
import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Self, TypeVar

from redis.exceptions import RedisError

from dispatcher.client import calls
from dispatcher.client.arguments import type_checked
from dispatcher.client.session import TIMEOUT, Identity, Session
from dispatcher.client.transport.channel import Channel
from dispatcher.client.transport.link import Link, locate, queue_keys
from dispatcher.client.transport.steps import Call, Exchange, Work
from dispatcher.client.working import work_blocking

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    call: Callable[Concatenate[Session, P], Call[T]],
) -> Callable[Concatenate["Client", P], T]:
    checked = type_checked(call)

    @functools.wraps(call)
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return client.run(checked(client.session, *args, **kwargs))

    return method


class Client:
    """One agent's or operator's access to a queue. It may be shared between threads.

    Whatever is left out defaults as on the command line. Each call keeps trying for `timeout`
    seconds while Redis or the projector is away, and acts at most once.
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
        link = Link(locate(url), queue_keys(queue))
        self.session = Session(link, Identity(agent, loop, affinity_scope), timeout)
        self._idle: list[Channel] = []

    ready = _blocking(calls.ready)
    next = _blocking(calls.take_next)
    working = work_blocking
    claim = _blocking(calls.claim)
    heartbeat = _blocking(calls.heartbeat)
    complete = _blocking(calls.complete)
    release = _blocking(calls.release)
    ask = _blocking(calls.ask)
    hand_back = _blocking(calls.hand_back)
    add = _blocking(calls.add)
    edit = _blocking(calls.edit)
    reject = _blocking(calls.reject)
    approve = _blocking(calls.approve)
    show = _blocking(calls.show)
    tickets = _blocking(calls.tickets)
    affinities = _blocking(calls.affinities)
    why = _blocking(calls.why)
    send = _blocking(calls.send)
    read = _blocking(calls.read)

    def run(self, call: Call[T]) -> T:
        """Carry out the steps of a call."""
        channel = self._take_channel()
        try:
            step = next(call)
            while True:
                try:
                    if isinstance(step, Exchange):
                        result = channel.exchange(step)
                    elif isinstance(step, Work):
                        result = step.run()
                    else:
                        time.sleep(step.seconds)
                        result = None
                except RedisError as error:
                    step = call.throw(error)
                else:
                    step = call.send(result)
        except StopIteration as finished:
            value: T = finished.value
            return value
        finally:
            self._idle.append(channel)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self.session.link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take_channel(self) -> Channel:
        try:
            channel = self._idle.pop()
        except IndexError:
            return Channel(self.session.link)
        # A forked child must not read its parent's inbox.
        return channel if channel.pid == os.getpid() else self._take_channel()
