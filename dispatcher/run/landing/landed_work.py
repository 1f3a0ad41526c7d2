"""Keeping the queue true to the branch: whether landed work is still there, and whose it is."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from msgspec import Struct

from dispatcher.cancelling import in_thread
from dispatcher.client.async_client import AsyncClient
from dispatcher.git.finding import Landed, find_work
from dispatcher.git.other_queues import find_duplicates
from dispatcher.git.program import GitError, Obstructed
from dispatcher.git.seen import Seen
from dispatcher.run.claiming import patiently
from dispatcher.run.control import Control
from dispatcher.run.landing.target import Target
from dispatcher.run.landing.ticket_work import keys_of, landed_by, sightings
from dispatcher.run.verdict import Stopped
from events.attempts import Outcome, Report
from events.errors import WarpError
from events.limits import BATCH
from events.requests import ReportSightings
from events.values import Millis, Sighting, TicketId
from projections.model import NOT_THERE, Ticket
from projections.queries import landings, runs
from projections.queries.nights import LONGEST, latest_night
from projections.queries.source import Source
from projections.readiness import work_trouble

T = TypeVar("T")

_MOST_NAMED = 20
_WAITS = Stopped(Outcome.RETURNED, Report(reason="work that it waits for is not on the branch"))
_TWICE = Stopped(Outcome.RETURNED, Report(reason="another queue is landing the same plan"))


class Scope(Struct, frozen=True, kw_only=True):
    """What a run works on. `files` are its plans' paths in the repository, and `source` is the
    tip of the branch from which its own was made."""

    queue: str
    plans: tuple[str, ...]
    files: list[str]
    source: str | None


class BranchWatch:
    """It tells the queue what it finds, and the queue holds up whatever waits for missing work."""

    def __init__(
        self, scope: Scope, seen: Seen, target: Target, client: AsyncClient, control: Control
    ) -> None:
        self._scope, self._seen, self._target = scope, seen, target
        self._client, self._control = client, control
        self._searching = asyncio.Lock()
        self._asked = 0
        self._searched: tuple[int, int] | None = None  # `_asked` and the outside moves, back then
        self._noted_tip = ""
        self._lost: list[Sighting] = []  # by the last search
        self._other_queue: WarpError | None = None

    async def start(self, redo: bool, accept: bool) -> None:
        """The first search. The two answers are for what that finds, and for nothing later."""
        await self._search()
        lost = [each for each in await self._missing() if each.landings[-1].state != "reverted"]
        if lost and redo:
            for ticket in lost:
                await patiently(partial(self._client.edit, ticket.id, status="open"))
            self._control.notice(f"Doing missing work again: {_some([t.id for t in lost])}.")
        elif lost and accept:
            await self._report([Sighting(t.id, t.landings[-1].attempt, "accepted") for t in lost])
            self._control.notice(f"Taking missing work as present: {_some([t.id for t in lost])}.")
        if redo or accept:
            answered = {each.id for each in lost}
            self._lost = [each for each in self._lost if each.ticket not in answered]
        await self._tell()

    @property
    def may_object(self) -> bool:
        return bool(self._lost or self._target.outside_moves)

    def search_again(self) -> None:
        """Have the next `catch_up` search, even if nobody else has moved the branch."""
        self._asked += 1

    async def catch_up(self) -> None:
        """Search, if somebody else has been seen to move the branch. Raises Obstructed."""
        async with self._searching:
            if self._searched != (self._asked, self._target.outside_moves):
                await self._search()
                await self._tell()

    async def objection(self, id: TicketId) -> Stopped | None:
        """How the attempt at a claimed ticket ends, if it may no longer start or land."""
        await self.catch_up()
        if self._other_queue is not None:
            return _TWICE
        async with self._searching:
            await self._report(self._lost)  # the ticket may be newer than the search
        ticket = await self._read(lambda source: source.fetch_tickets([id])[id])
        return _WAITS if ticket.waits or ticket.doubts > ticket.in_doubt else None

    async def note_tip(self) -> None:
        """Keep what has landed from `git gc`, whatever becomes of the branch."""
        if (tip := self._target.tip) != self._noted_tip:
            await in_thread(self._seen.saw, tip)
            self._noted_tip = tip

    async def problems(self) -> list[str]:
        """The work that is not there, with the ways on."""
        return list(_problems(await self._missing()))

    async def other_queue(self) -> WarpError | None:
        """The refusal, if another queue has landed tasks that this one has yet to do."""
        scope, tip = self._scope, self._target.tip  # first, so that the queue knows its commits

        def unfinished(source: Source) -> tuple[dict[TicketId, str], set[str]]:
            tickets = runs.unfinished_tasks(source, scope.plans)
            return {each.id: each.title for each in tickets}, keys_of(source, scope.queue, tickets)

        titles, keys = await self._read(unfinished)
        git = self._seen.repository.git
        found = await in_thread(
            find_duplicates, git, tip, titles, keys, source=scope.source, plan=scope.files
        )
        if not found:
            return None
        named = _some([f"{each.ticket} ({each.commit[:8]})" for each in found])
        return WarpError(
            "other_queue",
            f"{self._target.name} already has commits that another queue made for tasks of this "
            f"plan: {named}.",
            "Use that queue, or mark those tasks as done in the plan, or land on another branch.",
        )

    async def _search(self) -> None:
        target, asked = self._target, self._asked
        tickets, landed = await self._read(partial(self._sought, self._client.session.link.now()))
        tip = await target.look()  # last, so that it has all that the queue calls landed
        moves = target.outside_moves
        try:
            found = await in_thread(find_work, self._seen, tip, landed) if landed else {}
            if moves and not self._other_queue and (other := await self.other_queue()):
                self._other_queue = other
                self._control.give_up(f"{other.message} {other.hint}")
        except GitError as error:  # no ticket is to blame
            raise Obstructed(f"landed work cannot be looked for: {error}") from error
        news = sightings(tickets, found, target.name)
        await self._report(news)
        self._lost = [each for each in news if each.state in NOT_THERE]
        self._searched = asked, moves

    def _sought(self, now: Millis, source: Source) -> tuple[list[Ticket], list[Landed]]:
        since = min(now - LONGEST, latest_night(source, now).since)
        rejected = filter(self._is_here, landings.pending_rejections(source))
        reported = landings.lately_landed(source, self._target.name, since)
        wanted = (*landings.to_look_for(source, self._scope.plans), *reported, *rejected)
        tickets = list({each.id: each for each in wanted}.values())
        return tickets, landed_by(source, self._scope.queue, tickets)

    async def _missing(self) -> list[Ticket]:
        missing = await self._read(lambda source: landings.missing_work(source, self._scope.plans))
        return [t for t in missing if self._is_here(t) and not t.landings[-1].is_to_undo]

    def _is_here(self, ticket: Ticket) -> bool:
        return ticket.landings[-1].branch == self._target.name

    async def _tell(self) -> None:
        if text := " ".join(f"{what}." for what, _ in _by_trouble(await self._missing())):
            self._control.notice(f"{text} Nothing that waits for it will start.", "missing")

    async def _report(self, sightings: Sequence[Sighting]) -> None:
        for at in range(0, len(sightings), BATCH):
            request = ReportSightings(tuple(sightings[at : at + BATCH]))
            await patiently(partial(self._client.send, request))

    async def _read(self, query: Callable[[Source], T]) -> T:
        return await patiently(lambda: self._client.read(lambda source, _: query(source)))


def _by_trouble(missing: list[Ticket]) -> Iterator[tuple[str, bool]]:
    """A sentence for each way in which work is not there, and whether that is by a revert."""
    for state in ("missing", "unsure", "reverted"):
        if alike := [each for each in missing if each.landings[-1].state == state]:
            ids, trouble = _some([each.id for each in alike]), work_trouble(alike[0].landings[-1])
            yield f"The work of {ids} {trouble}", state == "reverted"


def _problems(missing: list[Ticket]) -> Iterator[str]:
    for what, is_reverted in _by_trouble(missing):
        if is_reverted:
            yield f"{what}. `warp reopen ID` does it again, and `warp close ID` goes on without it."
        else:
            yield (
                f"{what}. Run again with --redo-missing to do it again, "
                "or with --accept-missing to take it as present."
            )


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
