"""What attempts cost, in words: for `warp stats` and `warp report`."""

from collections.abc import Callable, Iterator

from dispatcher.explain.comparison import Comparison
from dispatcher.explain.stats import Stats
from dispatcher.presenting import counted, money
from events.attempts import Spent
from events.times import roughly

_Units = list[tuple[Comparison, Callable[[float], str]]]


def amount(spent: Spent) -> str:
    return money(spent.cost_usd) if spent.cost_usd else counted(spent.tokens_used, "token")


def spending_line(found: Stats) -> str:
    attempts, time = counted(sum(found.outcomes.values()), "attempt"), _time(found.agent_seconds)
    if found.spent == Spent():
        return f"{attempts} took {time} of the agents' time. None reported what it cost."
    line = f"{amount(found.spent)} and {time} of the agents' time, over {attempts}."
    wasted = found.spent_unfinished
    return line if wasted == Spent() else f"{line} {amount(wasted)} went on attempts that failed."


def best_comparison(found: Stats) -> Comparison | None:
    """The one that `saving_lines` gives as the cost."""
    return next((each for each, _ in _measures(found)[1] if each.saving is not None), None)


def saving_lines(found: Stats) -> Iterator[str]:
    sides, units, seconds = _measures(found)
    if best := next((each for each in units if each[0].saving is not None), None):
        yield from _compared("Cost", sides, *best)
    elif any(each.warm.samples or each.cold.samples for each, _ in units):
        yield f"Cost: cannot tell, as that needs figures from both {' and '.join(sides)} starts."
    if seconds.saving is not None:
        yield from _compared("Time", sides, seconds, _time)


def _measures(found: Stats) -> tuple[tuple[str, str], _Units, Comparison]:
    """The two sides, their costs in the best unit first, and their times.

    Raw tokens are last: cached ones are cheap.
    """
    carried = found.carried
    # A driver says what each conversation began with, and even a cold claim may have forked.
    if carried.seconds.warm.samples:
        units: _Units = [(carried.cost_usd, money), (carried.weighted_tokens, _weighted)]
        return ("forked or resumed", "fresh"), units, carried.seconds
    units = [
        (found.cost_usd, money),
        (found.weighted_tokens, _weighted),
        (found.tokens, lambda count: counted(round(count), "raw token")),
    ]
    return ("warm", "cold"), units, found.seconds


def _compared(
    what: str, sides: tuple[str, str], found: Comparison, unit: Callable[[float], str]
) -> Iterator[str]:
    means = (
        f"{unit(each.mean or 0)} {side} (of {each.samples:,})"
        for side, each in zip(sides, (found.warm, found.cold), strict=True)
    )
    line = f"{what} a ticket: {', '.join(means)}."
    saving, saved = found.saving or 0, found.saved or 0
    if found.interval is None:
        yield f"{line} Too few tickets to tell."
        return
    low, high = found.interval
    if not found.is_clear:
        spread = f": from {abs(low):.0%} more to {abs(high):.0%} less"
        yield f"{line} Cannot tell{spread}." if high - low >= 0.01 else f"{line} No difference."
        return
    low, high = sorted((abs(low), abs(high)))
    way = "less" if saving > 0 else "more"
    change = f"{abs(saving):.0%} {way} ({low:.0%} to {high:.0%})"
    yield f"{line} That is {change}, or {abs(saved):.0%} of the whole."


def _weighted(tokens: float) -> str:
    return counted(round(tokens), "price-weighted token")


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 10 else roughly(round(seconds * 1000))
