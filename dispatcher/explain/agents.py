"""The agents of a run's list compared: what each landed, and what that cost."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from events.attempts import Attempt, Outcome, Spent


class AgentFigures(Struct, frozen=True, kw_only=True):
    """`cost_per_landed` has all its attempts counted in, the failed ones too."""

    profile: str
    models: list[str]
    attempts: int
    landed: int
    failed: int
    repairs: int
    spent: Spent
    cost_per_landed: float | None


def by_agent(attempts: Iterable[Attempt]) -> list[AgentFigures]:
    groups: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.profile:
            groups[attempt.profile].append(attempt)
    return [_figures(profile, group) for profile, group in sorted(groups.items())]


def _figures(profile: str, attempts: list[Attempt]) -> AgentFigures:
    spent = Spent()
    for attempt in attempts:
        spent = spent.plus(attempt)
    landed = sum(each.outcome is Outcome.DONE for each in attempts)
    is_priced = any(each.cost_usd is not None for each in attempts)
    return AgentFigures(
        profile=profile,
        models=sorted({each.model for each in attempts if each.model}),
        attempts=len(attempts),
        landed=landed,
        failed=sum(each.outcome is Outcome.FAILED for each in attempts),
        repairs=sum(len(each.repairs) for each in attempts),
        spent=spent,
        cost_per_landed=round(spent.cost_usd / landed, 6) if landed and is_priced else None,
    )
