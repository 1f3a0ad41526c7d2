"""What follows each verdict. There is no I/O here.

| verdict     | what follows                                                          |
|-------------|-----------------------------------------------------------------------|
| passed      | the next step; after the last, the ticket is done                     |
| rejected    | a repair; with none left, the attempt has failed, or awaits approval  |
| unavailable | the step waits. If it is the agent's, the ticket is deferred instead  |
| broken      | the ticket is handed back, and the part that is broken is not used    |
"""

import math
from collections.abc import Collection, Mapping

from msgspec import Struct

from dispatcher.clock import delay
from dispatcher.run.config import flag
from dispatcher.run.verdict import Away, Broken, Passed, Rejected, Stopped, Unavailable, Verdict
from events.attempts import Attempt, BudgetLimit, NewTicket, Outcome, Repair, RepairCause, Report

LONGEST_OUTAGE = 6 * 3600.0
_LAST_CHANCE = 3.0  # for a run that is ending: a lock that git holds is soon let go
# These cost a ticket no attempt, so without a limit it could come straight back all night.
_MOST_RETURNS = {Outcome.RELEASED: 3, Outcome.SPLIT: 5}


class Ending(Struct, frozen=True):
    """What the queue is told of an attempt."""

    outcome: Outcome
    report: Report
    subtasks: tuple[NewTicket, ...] = ()


def repair_after(verdict: Verdict, made: Collection[RepairCause], left: int) -> Repair | None:
    """What the agent is to mend, if the work goes back to it. `made` are its repairs so far."""
    if not isinstance(verdict, Rejected) or verdict.cause is None or left <= 0:
        return None
    if verdict.otherwise and verdict.cause in made:
        return None
    return Repair(verdict.cause, verdict.output or verdict.reason)


def ending_after(verdict: Verdict) -> Ending:
    """For an attempt's last verdict."""
    match verdict:
        case Passed(report):
            return Ending(Outcome.DONE, report)
        case Rejected(reason, output):
            return Ending(Outcome.FAILED, Report(reason=reason, output=output))
        case Unavailable(_, reason, output, retry_at):
            when = None if retry_at is None else round(retry_at * 1000)
            return Ending(Outcome.DEFERRED, Report(reason=reason, output=output, retry_at=when))
        case Broken(_, reason):
            return Ending(Outcome.RETURNED, Report(reason=reason))
        case Stopped(outcome, report, subtasks):
            return Ending(outcome, report, subtasks)


class Patience(Struct, frozen=True):
    """How a step waits. One that costs nothing to try again does so often."""

    awaited: str
    seconds: float
    is_cheap: bool


WAITS = {
    Away.BRANCH: Patience("a way to move {branch}", 600.0, is_cheap=True),
    Away.PASSING_TIP: Patience("a tip of {branch} that passes", LONGEST_OUTAGE, is_cheap=True),
    Away.SERVICE: Patience("something that the work needs", LONGEST_OUTAGE, is_cheap=False),
}


def pause_after(
    verdict: Unavailable, tries: int, began: float, now: float, is_ending: bool
) -> float | None:
    """The seconds until a step is tried again, or None if the run must give up."""
    patience = WAITS[verdict.away]
    if now - began >= (_LAST_CHANCE if is_ending else patience.seconds):
        return None
    told = verdict.retry_at - now if verdict.retry_at and verdict.retry_at > now else None
    if patience.is_cheap or is_ending:
        return min(delay(tries, first=0.25, longest=10.0), told or math.inf)
    return min(told or delay(tries), patience.seconds)


def stop_for(limit: BudgetLimit) -> Stopped:
    """No failure is counted, and the ticket's next attempt goes on from the work."""
    return Stopped(Outcome.RETURNED, Report(reason=f"{flag(limit)} was reached", stopped_by=limit))


def undecided(why: str) -> Stopped:
    """No failure is counted, and the finished work is kept."""
    question = (
        f"The reviewer gave no verdict. Reopen it with no note for another review. Why: {why}"
    )
    return Stopped(Outcome.ASKED, Report(question=question))


def unjudged(fault: str) -> Stopped:
    """For finished work that warp itself failed on. Another start would pay for the same end."""
    question = f"The work is kept, but met {fault}. Reopen it with no note to try the work again."
    return Stopped(Outcome.ASKED, Report(question=question))


def goes_on(attempt: Attempt) -> bool:
    """Whether the ticket's next attempt starts from this one's unfinished work."""
    is_handed_back = attempt.outcome is Outcome.RETURNED and not attempt.forced
    return is_handed_back or attempt.outcome in (Outcome.SPLIT, Outcome.DEFERRED, Outcome.ASKED)


def refusal(outcomes: Mapping[str, int]) -> Stopped | None:
    """For a ticket whose attempts in this run have ended so often in these ways."""
    for outcome, most in _MOST_RETURNS.items():
        if outcomes.get(outcome, 0) >= most:
            return Stopped(Outcome.FAILED, Report(reason=f"the command {outcome} it {most} times"))
    return None
