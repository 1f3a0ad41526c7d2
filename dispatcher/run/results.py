"""The results of a run and the lines of its progress, with their wording."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from dispatcher.presenting import money
from dispatcher.run.agent import Agent
from events.replies import Claim
from events.times import roughly
from events.values import TicketId
from projections.queries.runs import Leftover

_ENDINGS = {
    "empty": "Nothing is left to take.",
    "max_tickets": "The limit on tickets was reached.",
    "max_cost": "There is too little left of --max-cost to go on.",
    "max_tokens": "There is too little left of --max-tokens to go on.",
    "time": "Time was up.",
    "stopped": "The run was stopped.",
    "interrupted": "The run was interrupted.",
    "gave_up": "The run gave up.",
    "down": "Every agent is down.",
}


class Result(Struct, frozen=True, kw_only=True):
    """How one attempt ended. `outcome` is the queue's, or `interrupted` or `unstarted`."""

    id: TicketId
    agent: str
    worker: int
    warm: bool
    outcome: str
    reason: str
    seconds: float
    log_file: str
    ref: str = ""
    branch: str = ""
    cost_usd: float | None = None
    tokens_used: int | None = None


class Summary(Struct, frozen=True, kw_only=True):
    """What a run did and why it ended. `problems` are the reasons, if any, why it exits 1."""

    ended: str
    counts: dict[str, int]
    results: list[Result]
    left: list[Leftover]
    problems: list[str]
    logs: str
    spent: dict[str, float]

    @property
    def ok(self) -> bool:
        return not self.problems


class Progress(Struct, frozen=True):
    """One line of a run's progress. `kind` is an outcome, or one of `started`, `repair`, `placed`,
    `stolen`, `restarted`, `down` and `notice`."""

    kind: str
    text: str
    agent: str | None = None
    worker: int | None = None
    ticket: TicketId | None = None


Listener = Callable[[Progress], None]


def started(agent: Agent, claim: Claim) -> Progress:
    where = f" ({'warm' if claim.warm else 'cold'} in {claim.parent_id})" if claim.parent_id else ""
    text = f"{agent.name} took {claim.id}{where}: {claim.title}"
    return Progress("started", text, agent.name, agent.worker, claim.id)


def ended(result: Result) -> Progress:
    took = f"{result.seconds:.1f} s" if result.seconds < 10 else roughly(int(result.seconds * 1000))
    text = f"{result.agent} {result.id} {result.outcome} after {took}"
    if cost := spending(result.cost_usd, result.tokens_used):
        text += f", for {cost}"
    if result.branch:
        text += f": {result.ref[:8]} on {result.branch}"
    elif result.reason:
        text += f": {result.reason}"
    if result.outcome == "failed":
        text = f"{text.removesuffix('.')}. Log: {result.log_file}"
    return Progress(result.outcome, text, result.agent, result.worker, result.id)


def spending(cost_usd: float | None, tokens_used: float | None) -> str:
    """In money where that is known."""
    if cost_usd:
        return money(cost_usd)
    return f"{tokens_used:,.0f} tokens" if tokens_used else ""


def nothing_succeeds(tickets: str) -> str:
    cause = "the command or its set-up, such as an expired API key"
    return f"{tickets} failed with no success between, so the cause is likely {cause}"


def last_failure(result: Result) -> str:
    return f"The last: {result.reason.removesuffix('.')}. See {result.log_file}"


def summary_lines(summary: Summary) -> Iterator[str]:
    parts = [", ".join(f"{count} {outcome}" for outcome, count in summary.counts.items())]
    if summary.results:
        warm = sum(result.warm for result in summary.results)
        parts.append(f"{warm} of {len(summary.results)} started warm")
    if cost := spending(**summary.spent):
        parts.append(f"{cost} spent")
    yield f"{_ENDINGS[summary.ended]} {'; '.join(parts)}."
    for leftover in summary.left:
        yield f"Left: {leftover.count} {leftover.reason}."
        yield from (f"  {example}" for example in leftover.examples)
        if 0 < len(leftover.examples) < leftover.count:
            yield f"  and {leftover.count - len(leftover.examples)} more"
    if summary.results:
        yield f"See `warp report` for what was done and what needs you. Logs: {summary.logs}"
