"""Who a client is, and how one request gets exactly one answer through outages."""

import contextlib
import getpass
import itertools
import os
from collections.abc import Callable
from functools import cached_property
from time import monotonic
from typing import Any, TypeVar, cast

from redis.exceptions import RedisError

from dispatcher.client.transport.link import Link
from dispatcher.client.transport.steps import Call, Exchange, Sleep, Work
from dispatcher.redis import Probe
from dispatcher.redis.causes import is_passing
from dispatcher.rules.identity import no_agent
from events.checks import check, check_caller
from events.errors import BadInput, Unreachable
from events.replies import Answer, Failure
from events.requests import Ask, Heartbeat, Next, Offer, Take
from events.values import Caller, Scope
from projections.redis.stored import Stored

T = TypeVar("T")

TIMEOUT = 10.0
"""The seconds for which a client keeps trying, unless told otherwise."""
_DEADLINE = 10.0
_PAUSE = 0.1
_RESTARTS = 2
_WITHOUT_TEXT = (Heartbeat, Next, Offer, Take)
_NOT_SENT = "The request was not carried out."
_UNKNOWN = "The request may have been carried out."


class Identity:
    """An agent id, loop and scope, each of which defaults as on the command line."""

    def __init__(self, agent: str | None, loop: str | None, scope: str | None) -> None:
        self.agent = _given_or_set(agent, "WARP_AGENT")
        self.loop = _given_or_set(loop, "WARP_LOOP")
        self.scope = cast("Scope | None", _given_or_set(scope, "WARP_AFFINITY_SCOPE"))
        self.optional_caller = Caller(self.agent, self.loop, self.scope) if self.agent else None

    @cached_property
    def caller(self) -> Caller:
        if self.optional_caller is None:
            raise no_agent()
        check_caller(self.optional_caller)
        return self.optional_caller

    @cached_property
    def operator(self) -> str:
        """The name under which the log records this client's edits."""
        if self.optional_caller is not None:
            return str(self.caller)[:256]
        with contextlib.suppress(KeyError, OSError):
            return getpass.getuser()
        return f"uid {os.getuid()}"


def _given_or_set(given: str | None, variable: str) -> str | None:
    return (os.environ.get(variable) if given is None else given) or None


class Session:
    request_numbers = itertools.count(1)  # shared, because sessions may share an inbox

    def __init__(self, link: Link, identity: Identity, timeout: float) -> None:
        if not timeout > 0:
            raise BadInput("bad_input", "The timeout must be above 0 seconds.")
        self.link = link
        self.identity = identity
        self.timeout = timeout
        self._is_in_a_run = "WARP_CLAIM" in os.environ

    def send(self, ask: Ask, wait: float = 0.0, timeout: float | None = None) -> Call[Any]:
        """The answer, or the failure raised. `wait` is how long the projector may keep it back."""
        link = self.link
        if self._is_in_a_run and not isinstance(ask, _WITHOUT_TEXT):
            from dispatcher.client.masking import without_secrets  # only such a command needs git

            ask = without_secrets(ask, link.server)
        timeout = timeout or self.timeout
        by = "" if getattr(ask, "caller", None) else self.identity.operator
        give_up = monotonic() + timeout
        while True:
            if link.leader is None:
                check(ask)  # a projector that is there checks it as quickly
                give_up = yield from self._find_leader(give_up, timeout)
            life = min(give_up - monotonic(), _DEADLINE) + wait
            exchange = Exchange(
                f"{next(self.request_numbers):x}", ask, link.now() + int(life * 1000), by
            )
            leader, revivals = link.leader, link.revivals
            copies, restarts, met = 0, 0, None
            while True:
                copies += exchange.send
                try:
                    answer: Answer | None = yield exchange
                except RedisError as error:
                    if not is_passing(error):
                        turned_away = copies == 1 and "'xadd'" in str(error)
                        outcome = _NOT_SENT if turned_away else _UNKNOWN
                        raise link.server.unreachable(error, outcome) from None
                    exchange.send, met = True, error
                    link.distrust()
                    yield Sleep(_PAUSE if copies > 1 else 0)
                else:
                    if answer is not None:
                        break
                    exchange.send, met = False, None
                yield Work(link.look_again)
                # Starting the store is not waiting, unless this request keeps bringing it down.
                if link.revivals != revivals and (restarts := restarts + 1) <= _RESTARTS:
                    give_up, revivals = monotonic() + timeout, link.revivals
                if monotonic() > give_up + wait or link.is_hopeless():
                    raise (yield from self._explained(_UNKNOWN, met))
                if link.leader not in (None, leader):  # a new leader does not know who waits
                    exchange.send, leader = True, link.leader

            if type(answer) is not Failure:
                return answer
            unserved = answer.error == "expired" or (answer.error, copies) == ("outcome_unknown", 1)
            if not unserved:
                raise answer.as_error()
            if monotonic() > give_up + wait:
                raise link.unreachable(_NOT_SENT)
            link.distrust()  # the queue's clock may have jumped

    def read(self, reader: Callable[[Stored, Probe], T]) -> Call[T]:
        """A reader may be run again. A lone server that never answered is not waited for."""
        link, give_up = self.link, monotonic() + self.timeout
        while True:
            try:
                result: T = yield Work(lambda: link.read(reader))
            except RedisError as error:
                expected = link.reached or link.server.supervisor is not None
                if not (expected and is_passing(error)) or monotonic() > give_up:
                    raise link.server.unreachable(error) from None
                yield Sleep(_PAUSE)
            else:
                return result

    def _find_leader(self, give_up: float, timeout: float) -> Call[float]:
        """Nothing is sent while nobody would read it, so that giving up leaves no doubt."""
        link = self.link
        revivals = link.revivals
        while True:
            yield Work(link.look_again)
            if link.leader is not None:
                return give_up if link.revivals == revivals else monotonic() + timeout
            if monotonic() > give_up or link.is_hopeless():
                raise (yield from self._explained(_NOT_SENT))
            yield Sleep(_PAUSE)

    def _explained(self, outcome: str, met: RedisError | None = None) -> Call[Unreachable]:
        yield Work(self.link.diagnose)
        return self.link.unreachable(outcome, met)
