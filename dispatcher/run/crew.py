"""A run: agents work tickets until a limit is met, the queue is empty or they are stopped."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from dispatcher.client.async_client import AsyncClient
from dispatcher.run.attempt import Attempt, Site
from dispatcher.run.handover import agent_environment
from dispatcher.run.member import Member
from dispatcher.run.narration import ended, started
from dispatcher.run.patience import CALL_TIMEOUT
from dispatcher.run.process import Launcher
from dispatcher.run.seating import Seating
from dispatcher.run.terms import Happening, Listener, Result, Summary, Terms
from dispatcher.run.turns import Claims, Turns
from dispatcher.run.upkeep import Upkeep
from events.errors import WarpError
from events.replies import Claim
from events.values import TicketId

Overseer = Callable[["Crew", Member, Result], None]
"""Sees each result, and may stop the run, move the agent or put it down."""

# These cost a ticket no attempt, so without a limit it could come straight back all night.
_MOST_RETURNS = {"released": 3, "split": 5}
_RECHECK = 0.5
_FAREWELL = 3.0


class Crew:
    """It runs once, in one event loop."""

    def __init__(
        self, members: Sequence[Member], terms: Terms, overseer: Overseer, tell: Listener
    ) -> None:
        terms.check()
        self.members, self.terms, self.tell = members, terms, tell
        self.results: list[Result] = []
        self.counts = Counter[str](done=0, failed=0)
        self.problems: list[str] = []
        self.attempts: dict[Member, Attempt] = {}
        self.launchers: dict[int, Launcher] = {}
        self.ending: str | None = None
        self._overseer = overseer
        self._returns: Counter[tuple[TicketId, str]] = Counter()
        self._environments: dict[Member, dict[str, str]] = {}
        self._lasting: set[asyncio.Task[Any] | None] = set()  # those that a stop spares
        self._tasks: list[asyncio.Task[None]] = []
        self._error: BaseException | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def stop(self, ending: str = "stopped") -> None:
        """Claim nothing more, and let the tickets under way finish."""
        if self.ending is None:
            self.ending = ending
            for task in self._tasks:
                if task not in self._lasting:
                    task.cancel()

    def interrupt(self) -> None:
        """End the commands now, and release their tickets."""
        self.stop()
        self.ending = "interrupted"
        for attempt in self.attempts.values():
            attempt.interrupt()

    def from_any_thread(self, action: Callable[[], None]) -> None:
        if self._loop is None:
            action()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(action)

    def prepare(self) -> None:
        """Reach the queue and import the backlog. Nothing is claimed yet, so it may be aborted."""
        with contextlib.ExitStack() as on_failure:
            upkeep = on_failure.enter_context(contextlib.closing(Upkeep(self.terms, self.tell)))
            self._site = Site(self.terms, upkeep.workspace, upkeep.prepare(), self.tell)
            self._upkeep = upkeep
            on_failure.pop_all()

    async def run(self) -> Summary:
        """It must have been prepared."""
        self._loop = asyncio.get_running_loop()
        with contextlib.closing(self._upkeep) as upkeep:
            self._clients = {member: self._connect(member) for member in self.members}
            try:
                await self._work()
            finally:
                await self._close()
            if self._error is not None:
                raise self._error
            if self.ending != "interrupted":
                await asyncio.to_thread(upkeep.sweep)
            left = await asyncio.to_thread(upkeep.leftovers) if self.ending == "empty" else []
        counts, logs = dict(self.counts), str(upkeep.workspace.logs)
        return Summary(self.ending or "down", counts, self.results, left, self.problems, logs)

    async def _work(self) -> None:
        terms, upkeep = self.terms, self._upkeep
        if terms.max_tickets == 0 or terms.duration == 0:
            self.stop("max_tickets" if terms.max_tickets == 0 else "time")
        if self.ending is not None:
            return
        self._seating = Seating(self.members, terms.workers, terms.max_tickets)
        turns = Turns(self._seating, self._clients, self._site.lease)
        sources = [turns.in_fixed_order()] if terms.deterministic else map(turns.of, self.members)
        workers = [self._start(self._work_through(claims)) for claims in sources]
        self._start(upkeep.keep_sweeping())
        link = self._clients[self.members[0]].session.link
        self._lasting.add(self._start(upkeep.report_outages(link)))
        # Who goes first matters only when agents with different work compete for several workers.
        if 1 < terms.workers < len(self.members) and len(self._seating.workload.lanes) > 1:
            self._start(upkeep.keep_counting(self._seating.workload))
        if terms.until_empty:
            self._start(self._stop_when_empty(turns))
        else:
            self._start(upkeep.keep_looking(turns.wanted_while_quiet))
        if terms.duration is not None:
            self._start(self._stop_after(terms.duration))
        try:
            await asyncio.wait(workers)
        except asyncio.CancelledError:
            self.interrupt()
            await asyncio.wait(workers)
            raise

    async def _work_through(self, claims: Claims) -> None:
        task = asyncio.current_task()
        async with contextlib.aclosing(claims):
            async for member, claim in claims:
                self._lasting.add(task)
                if not self._seating.tickets_left:
                    self.stop("max_tickets")
                result = await self._attempt(member, claim)
                self.results.append(result)
                self.counts[result.outcome] += 1
                self._seating.workload.record(member, result.seconds)
                self.tell(ended(result))
                self._overseer(self, member, result)
                self._lasting.remove(task)
                if self.ending is not None:
                    return
                if result.outcome == "done":
                    await self._upkeep.import_again()

    async def _attempt(self, member: Member, claim: Claim) -> Result:
        assert member.seat is not None
        client, launcher = self._clients[member], self.launchers.setdefault(member.seat, Launcher())
        self.attempts[member] = attempt = Attempt(self._site, member, client, launcher, claim)
        try:
            for outcome, most in _MOST_RETURNS.items():
                if self._returns[claim.id, outcome] >= most:
                    return await attempt.decline(f"the command {outcome} it {most} times")
            self.tell(started(member, claim))
            result = await attempt.run(self._environments[member])
        finally:
            del self.attempts[member]
        if result.outcome in _MOST_RETURNS:
            self._returns[claim.id, result.outcome] += 1
        return result

    async def _stop_when_empty(self, turns: Turns) -> None:
        while self.ending is None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK):
                    await turns.quiet.wait()
            turns.quiet.clear()
            finished = len(self.results)
            wanted = turns.wanted_while_quiet()
            drained = wanted and await self._upkeep.is_drained(wanted)
            if drained and await turns.is_truly_quiet() and finished == len(self.results):
                self.stop("empty")

    async def _stop_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        if self.attempts:
            self.tell(Happening("notice", "Time is up. The tickets under way may finish."))
        self.stop("time")

    def _connect(self, member: Member) -> AsyncClient:
        terms, caller = self.terms, member.caller
        identity = (caller.agent, caller.loop or "", caller.scope or "")
        client = AsyncClient(terms.url, terms.queue, *identity, timeout=CALL_TIMEOUT)
        self._environments[member] = agent_environment(client.session)
        return client

    def _start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        task.add_done_callback(self._note_failure)
        self._tasks.append(task)
        return task

    def _note_failure(self, task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and (error := task.exception()) is not None:
            self._error = self._error or error
            self.stop()

    async def _close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for launcher in self.launchers.values():
            launcher.close()
        for client in self._clients.values():
            with contextlib.suppress(TimeoutError, WarpError):
                await asyncio.wait_for(client.close(), _FAREWELL)
