"""What a run has spent, and whether it can afford more. There is no I/O here."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from events.attempts import BudgetLimit, Report, Usage

T = TypeVar("T", float, int, Usage)

_ASSUMED_DOLLARS, _ASSUMED_TOKENS = 10, 5_000_000  # few tickets cost more
_ROUNDING = 1e-9


class Spending(Struct, frozen=True):
    """The fields of a report that say what was spent. None is not known, which is not nothing."""

    cost_usd: float | None = None
    tokens_used: int | None = None
    usage: Usage | None = None

    @classmethod
    def of(cls, report: Report) -> "Spending":
        return cls(report.cost_usd, report.tokens, report.usage)

    @property
    def is_something(self) -> bool:
        return bool(self.cost_usd or self.tokens_used)

    def __add__(self, other: "Spending") -> "Spending":
        cost = _sum(self.cost_usd, other.cost_usd)
        tokens, usage = _sum(self.tokens_used, other.tokens_used), _sum(self.usage, other.usage)
        return Spending(cost and round(cost, 9), tokens, usage)

    def corrected_by(self, later: "Spending") -> "Spending":
        pairs = zip(astuple(self), astuple(later), strict=True)
        return Spending(*(old if new is None else new for old, new in pairs))


def _sum(one: T | None, other: T | None) -> T | None:
    return other if one is None else one if other is None else one + other


class Tab:
    """What one attempt has spent: in its earlier steps, and so far in its latest.

    `before` is what the ticket's other attempts have cost.
    """

    def __init__(self, before: float) -> None:
        self.before = before
        self.earlier = self.step = Spending()
        self.tries: list[Spending] = []  # those of its steps that were the agent's
        self.is_trying = False

    @property
    def total(self) -> Spending:
        return self.earlier + self.step

    @property
    def has_unknown_cost(self) -> bool:
        return bool(self.tries) and all(each.cost_usd is None for each in self.tries)

    @property
    def unpriced_tokens(self) -> int:
        tries = [*self.tries, self.step] if self.is_trying else self.tries
        return sum(each.tokens_used or 0 for each in tries if each.cost_usd is None)

    def next_step(self) -> None:
        self.earlier, self.step = self.total, Spending()

    def end_try(self) -> None:
        self.tries.append(self.step)
        self.is_trying = False


class Meter:
    """Spending in one unit, against an optional `limit`.

    Until a ticket has been worked to its end, several jobs need room for `assumed` each.
    """

    def __init__(
        self,
        limit: float | None,
        assumed: float,
        read: Callable[[Spending], float | None],
        tabs: list[Tab],
    ) -> None:
        self.limit = limit
        self._assumed, self._read, self._tabs = assumed, read, tabs
        self._ended_total = self._highest = 0.0
        self._has_worked = False
        self._paid_count, self._paid_total = 0, 0.0  # of whole attempts that spent anything

    @property
    def spent(self) -> float:
        return self._ended_total + sum(self._under_way())

    @property
    def is_reached(self) -> bool:
        return self.limit is not None and self.spent >= self.limit - _ROUNDING

    @property
    def is_blind(self) -> bool:
        """Whether it has a limit to keep, and attempts end without saying what they spent."""
        return self.limit is not None and self._has_worked and not self._highest

    def end(self, tab: Tab, whole: bool) -> None:
        """One that was cut short says little of what the next will cost."""
        spent = self._read(tab.total) or 0
        self._ended_total += spent
        self._highest = max(self._highest, spent)
        self._has_worked |= whole
        if whole and spent:
            self._paid_count += 1
            self._paid_total += spent

    def affords_another(self, busy: int) -> bool:
        if self.limit is None:
            return True
        live = self._under_way()
        highest = max([self._highest, *live])
        usual = self._paid_total / self._paid_count if self._paid_count else highest
        if busy and not self._has_worked:
            usual = max(usual, self._assumed)
        to_come = sum(max(0.0, usual - so_far) for so_far in live) + usual * (busy - len(live) + 1)
        return not self.is_reached and self.spent + to_come <= self.limit + _ROUNDING

    def is_spoken_for(self, usual: Spending) -> bool:
        """Whether the tries under way will reach the limit, if each spends as much as this."""
        steps = (self._read(tab.step) or 0 for tab in self._tabs if tab.is_trying)
        to_come = sum(max(0.0, (self._read(usual) or 0) - so_far) for so_far in steps)
        return self.limit is not None and self.spent + to_come >= self.limit - _ROUNDING

    def _under_way(self) -> list[float]:
        return [self._read(tab.total) or 0 for tab in list(self._tabs)]


class Budget:
    def __init__(
        self, max_cost: float | None, max_tokens: int | None, max_ticket_cost: float | None = None
    ) -> None:
        self._tabs: list[Tab] = []
        self.dollars = Meter(max_cost, _ASSUMED_DOLLARS, lambda it: it.cost_usd, self._tabs)
        self.tokens = Meter(max_tokens, _ASSUMED_TOKENS, lambda it: it.tokens_used, self._tabs)
        self._meters: dict[BudgetLimit, Meter] = {
            "max_cost": self.dollars,
            "max_tokens": self.tokens,
        }
        self._max_ticket_cost = max_ticket_cost
        self._ended_unpriced = 0

    @property
    def spent(self) -> dict[str, float]:
        return {"cost_usd": round(self.dollars.spent, 9), "tokens_used": round(self.tokens.spent)}

    @property
    def unpriced_tokens(self) -> int:
        return self._ended_unpriced + sum(tab.unpriced_tokens for tab in self._tabs)

    def open(self, before: float) -> Tab:
        self._tabs.append(tab := Tab(before))
        return tab

    def close(self, tab: Tab, whole: bool) -> BudgetLimit | None:
        """Returns a limit that cannot be kept, because the agent does not say what it spends."""
        self._tabs.remove(tab)
        self._ended_unpriced += tab.unpriced_tokens
        for meter in self._meters.values():
            meter.end(tab, whole)
        is_unknown = whole and tab.has_unknown_cost
        if is_unknown and self.dollars.limit is not None and self.tokens.limit is None:
            return "max_cost"
        if self.tokens.is_blind:
            return "max_tokens"
        return "max_ticket_cost" if is_unknown and self._max_ticket_cost is not None else None

    def reached(self, tab: Tab) -> BudgetLimit | None:
        """The limit because of which this attempt may spend no more."""
        most, cost = self._max_ticket_cost, tab.before + (tab.total.cost_usd or 0)
        if most is not None and cost >= most - _ROUNDING:
            return "max_ticket_cost"
        return next((name for name, meter in self._meters.items() if meter.is_reached), None)

    def is_spoken_for(self, tab: Tab) -> bool:
        """Whether other agents, which may say what they spent only as they end, need the rest."""
        return bool(tab.tries) and any(
            meter.is_spoken_for(tab.tries[0]) for meter in self._meters.values()
        )

    def objection(self, busy: int) -> BudgetLimit | None:
        """The limit that one more attempt would be likely to pass."""
        meters = self._meters.items()
        return next((name for name, meter in meters if not meter.affords_another(busy)), None)
