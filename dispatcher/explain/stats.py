"""Warm and cold starts, what each cost in money and time, and what became of holds."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from dispatcher.explain.agents import AgentFigures, by_agent
from dispatcher.explain.comparison import Comparison, compare, sample
from events.attempts import Attempt, Outcome, Spent
from events.measures import Context
from events.values import Millis
from projections.queries.attempts import attempts_in, numbers_between, spent_in, totals
from projections.queries.holds import Holds, hold_outcomes
from projections.queries.source import Source
from projections.queries.tickets import claimed
from projections.totals import Figure, Group, Start, count_of, figure_of, start_of, sum_of

MEDIAN_OF = 2000
"""A median is of this many of the latest attempts, so that it costs the same on any night."""

_DIGITS: dict[Figure, int | None] = {"seconds": 1, "cost_usd": 6}

Side = Callable[[Start, Context | None], bool | None]
"""Whether an attempt is on the warm side of a comparison, the cold, or neither."""


class Carried(Struct, frozen=True):
    """Forked and resumed conversations, as `warm`, against fresh ones."""

    cost_usd: Comparison
    weighted_tokens: Comparison
    seconds: Comparison


class Stats(Struct, frozen=True, kw_only=True):
    """Of the attempts that ended in the time asked for, and those under way.

    The comparisons are of completions in an epic. `weighted_tokens` is `usage` at the usual prices.
    """

    since: Millis | None
    claims: int
    warm_starts: int
    cold_starts: int
    without_parent: int
    completed: int
    outcomes: dict[str, int]
    contexts: dict[str, int]
    reasons: dict[str, int]
    holds: Holds
    spent: Spent
    spent_unfinished: Spent  # on attempts that failed or were lost
    agent_seconds: float
    cost_usd: Comparison
    seconds: Comparison
    weighted_tokens: Comparison
    tokens: Comparison
    carried: Carried
    agents: list[AgentFigures]  # over the latest `MEDIAN_OF` attempts


def stats(source: Source, since: Millis | None, now: Millis, until: Millis | None = None) -> Stats:
    numbers = numbers_between(source, since, until)
    groups = totals(source, numbers)
    latest = list(attempts_in(source, numbers[-MEDIAN_OF:]))
    starts, reasons, outcomes, contexts = (Counter[str]() for _ in range(4))
    for group in groups:
        count = count_of([group])
        outcomes[group.outcome] += count
        if group.context is not None:
            contexts[group.context] += count
        if group.outcome is not Outcome.RETURNED:  # mostly, no work began
            starts[group.start] += count
            reasons[group.term] += count
    for claim in (each.claim for each in claimed(source) if each.claim and until is None):
        starts[start_of(claim.parent, claim.warm)] += 1
        reasons[claim.term] += 1

    def compared(figure: Figure, side: Side = _by_affinity) -> Comparison:
        return _compared(groups, latest, figure, side)

    return Stats(
        since=since,
        claims=starts.total(),
        warm_starts=starts["warm"],
        cold_starts=starts["cold"],
        without_parent=starts["no_parent"],
        completed=outcomes[Outcome.DONE],
        outcomes=dict(outcomes.most_common()),
        contexts=dict(contexts.most_common()),
        reasons=dict(reasons.most_common()),
        holds=hold_outcomes(source, now, since, until),
        spent=spent_in(groups),
        spent_unfinished=spent_in(
            [g for g in groups if g.outcome in (Outcome.FAILED, Outcome.LOST)]
        ),
        agent_seconds=round(sum_of(groups, "seconds").total, 1),
        cost_usd=compared("cost_usd"),
        seconds=compared("seconds"),
        weighted_tokens=compared("weighted_tokens"),
        tokens=compared("tokens"),
        carried=Carried(
            compared("cost_usd", _by_context),
            compared("weighted_tokens", _by_context),
            compared("seconds", _by_context),
        ),
        agents=by_agent(latest),
    )


def _by_affinity(start: Start, context: Context | None) -> bool | None:
    return None if start == "no_parent" else start == "warm"


def _by_context(start: Start, context: Context | None) -> bool | None:
    return None if start == "no_parent" or context is None else context != "fresh"


def _compared(groups: list[Group], latest: list[Attempt], figure: Figure, side: Side) -> Comparison:
    sums, samples = [], []
    for warm in (True, False):
        done = (g for g in groups if g.outcome is Outcome.DONE and side(g.start, g.context) is warm)
        sums.append(total := sum_of(done, figure))
        values = [
            value
            for each in (latest if total.count else ())
            if each.outcome is Outcome.DONE
            and side(start_of(each.parent_id, each.warm), each.context) is warm
            and (value := figure_of(each, figure)) is not None
        ]
        samples.append(sample(total, values, _DIGITS.get(figure)))
    return compare(sums[0], sums[1], (samples[0], samples[1]))
