"""Giving each claim to an agent of the run's list, by the rule in `profiles`."""

from collections.abc import Awaitable, Callable, Collection

from msgspec.structs import replace

from dispatcher.client.async_client import AsyncClient
from dispatcher.run import profiles
from dispatcher.run.agent import Agent
from dispatcher.run.health import Gate
from dispatcher.run.journal import Journal
from dispatcher.run.profiles import Assignment, Past
from dispatcher.run.verdict import Stopped
from events.attempts import Attempt, Outcome, Report
from events.replies import Claim
from events.values import TicketId
from projections.queries import attempts, runs
from projections.queries.source import Source
from projections.queries.tickets import known_ticket


class Roster:
    def __init__(self, gate: Gate, client: AsyncClient) -> None:
        self._gate, self._client = gate, client
        self._unsound: set[tuple[TicketId, str]] = set()  # checks that pass before the work

    async def past_of(
        self, agent: Agent, claim: Claim, check_fails: Callable[[], Awaitable[bool]]
    ) -> Past:
        """`check_fails` runs the ticket's own check without its work."""
        earlier: list[Attempt] = []
        if claim.attempts:
            earlier = await self._client.read(lambda source, _: _attempts_of(source, claim.id))
        is_sound = self._may_be_sound(claim.id, claim.check)
        past = profiles.past_of(earlier, bool(claim.rejected), is_sound)
        cheap = (each for each in profiles.yet_to_try(agent.profiles, past) if each.only_checked)
        if next(cheap, None) and not await check_fails():
            self._unsound.add((claim.id, claim.check))
            return replace(past, has_sound_check=False)
        return past

    def give(self, journal: Journal, past: Past, busy: Collection[Agent]) -> Stopped | None:
        """Choose from the agent's list. Returns how the attempt ends if the ticket must wait."""
        agent = journal.agent
        if len(agent.profiles) > 1:
            if agent.down:
                return Stopped(Outcome.RETURNED, Report(reason="no agent of the list is left"))
            chosen = self._assign(agent, past, busy)
            if chosen.must_wait:
                until = round(1000 * self._gate.back_at(chosen.profile))
                return Stopped(Outcome.DEFERRED, Report(reason=chosen.reason, retry_at=until))
            agent.profile = chosen.profile
            journal.record(profile_reason=chosen.reason)
            journal.log.say(chosen.reason)
            if chosen.profile is not agent.profiles[0]:
                journal.warn(chosen.reason)
        journal.record(profile=agent.profile.name)
        return None

    def _assign(self, agent: Agent, past: Past, busy: Collection[Agent]) -> Assignment:
        return profiles.assign(self._gate.in_use(agent), past, self._gate.away(agent, busy))

    async def ticket_to_take_over(self, agent: Agent, busy: Collection[Agent]) -> TicketId | None:
        """One that rests for an agent's usage limit, while another could go on with it."""

        def deferred(source: Source, _: object) -> list[tuple[TicketId, Attempt, Past]]:
            found = []
            for ticket in runs.resting_for(source, agent.filters):
                earlier = _attempts_of(source, ticket.id)
                if earlier and earlier[-1].outcome is Outcome.DEFERRED:
                    is_rejected = attempts.rejected_work(source, ticket) is not None
                    is_sound = self._may_be_sound(ticket.id, ticket.check)
                    past = profiles.past_of(earlier, is_rejected, is_sound)
                    found.append((ticket.id, earlier[-1], past))
            return found

        resting = await self._client.read(deferred)
        for _, attempt, _ in resting:  # an earlier run may have met the limit
            for profile in agent.profiles:
                if profile.name == attempt.profile and attempt.retry_at:
                    self._gate.learn_of_limit(profile.account, attempt.retry_at / 1000)
        takeable = (id for id, _, past in resting if not self._assign(agent, past, busy).must_wait)
        return next(takeable, None)

    def _may_be_sound(self, ticket: TicketId, check: str) -> bool:
        return bool(check) and (ticket, check) not in self._unsound


def _attempts_of(source: Source, ticket: TicketId) -> list[Attempt]:
    return list(attempts.newest_first(source, known_ticket(source.tickets, ticket)))[::-1]
