"""Sums over attempts. They are stored for each thousand, so a long night adds up in a few reads."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from events.attempts import Attempt, Outcome
from events.measures import Context
from events.values import Term, TicketId

BLOCK = 1000

Start = Literal["warm", "cold", "no_parent"]


def start_of(parent: TicketId | None, warm: bool) -> Start:
    return "no_parent" if parent is None else "warm" if warm else "cold"


class Sum(Struct, array_like=True, gc=False):
    """Enough to give a figure's mean and variance, over the attempts that reported it."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.count += 1
            self.total += value
            self.squares += value * value

    def __add__(self, other: "Sum") -> "Sum":
        return Sum(self.count + other.count, self.total + other.total, self.squares + other.squares)


class Group(Struct, array_like=True, gc=False):
    """The attempts that are alike in these four ways. Each is counted in `seconds`."""

    outcome: Outcome
    start: Start
    context: Context | None
    term: Term
    seconds: Sum
    cost_usd: Sum
    tokens: Sum
    weighted_tokens: Sum


Figure = Literal["seconds", "cost_usd", "tokens", "weighted_tokens"]


def figure_of(attempt: Attempt, figure: Figure) -> float | None:
    if figure == "seconds":
        return (attempt.ended_at - attempt.started_at) / 1000
    if figure == "weighted_tokens":
        return attempt.usage.weighted if attempt.usage else None
    return attempt.cost_usd if figure == "cost_usd" else attempt.tokens


def grouped(attempts: Iterable[Attempt]) -> list[Group]:
    groups: dict[object, Group] = {}
    for each in attempts:
        key = (each.outcome, start_of(each.parent_id, each.warm), each.context, each.term)
        if (group := groups.get(key)) is None:
            groups[key] = group = Group(*key, Sum(), Sum(), Sum(), Sum())
        group.seconds.add(figure_of(each, "seconds"))
        group.cost_usd.add(each.cost_usd)
        group.tokens.add(each.tokens)
        if each.usage:
            group.weighted_tokens.add(each.usage.weighted)
    return list(groups.values())


def sum_of(groups: Iterable[Group], figure: Figure) -> Sum:
    return sum((getattr(group, figure) for group in groups), Sum())


def count_of(groups: Iterable[Group]) -> int:
    return sum(group.seconds.count for group in groups)
