"""The words in which a run tells what it is doing, and what it did."""

from collections.abc import Iterator

from dispatcher.run.member import Member
from dispatcher.run.terms import Happening, Result, Summary
from events.replies import Claim
from events.times import roughly

_ENDINGS = {
    "empty": "Nothing is left to take.",
    "max_tickets": "The limit on tickets was reached.",
    "time": "Time was up.",
    "stopped": "The run was stopped.",
    "interrupted": "The run was interrupted.",
    "gave_up": "The run gave up.",
    "down": "Every agent is down.",
}


def started(member: Member, claim: Claim) -> Happening:
    where = f" ({'warm' if claim.warm else 'cold'} in {claim.parent_id})" if claim.parent_id else ""
    text = f"{member.name} took {claim.id}{where}: {claim.title}"
    return Happening("started", text, member.name, member.seat, claim.id)


def ended(result: Result) -> Happening:
    took = f"{result.seconds:.1f} s" if result.seconds < 10 else roughly(int(result.seconds * 1000))
    text = f"{result.agent} {result.id} {result.outcome} after {took}"
    if result.reason:
        text += f": {result.reason}"
    if result.outcome == "failed":
        text += f". Log: {result.log_file}"
    return Happening(result.outcome, text, result.agent, result.worker, result.id)


def nothing_succeeds(tickets: str) -> str:
    cause = "the command or its set-up, such as an expired API key"
    return f"{tickets} failed with no success between, so the cause is likely {cause}"


def last_failure(result: Result) -> str:
    return f"The last: {result.reason}. See {result.log_file}"


def summary_lines(summary: Summary) -> Iterator[str]:
    counts = ", ".join(f"{count} {outcome}" for outcome, count in summary.counts.items())
    warm = sum(result.warm for result in summary.results)
    starts = f"; {warm} of {len(summary.results)} started warm" if warm else ""
    yield f"{_ENDINGS[summary.ended]} {counts}{starts}."
    for leftover in summary.left:
        yield f"Left: {leftover.count} {leftover.reason}."
        yield from (f"  {example}" for example in leftover.examples)
        if 0 < len(leftover.examples) < leftover.count:
            yield f"  and {leftover.count - len(leftover.examples)} more"
    if summary.results:
        yield f"Logs: {summary.logs}"
