"""`--max-cost` and `--max-tokens`: what a run has spent, and whether it can afford more. No I/O."""

from collections.abc import Hashable

_ASSUMED_DOLLARS, _ASSUMED_TOKENS = 10, 5_000_000  # few tickets cost more
_ROUNDING = 1e-9


class Meter:
    """Spending in one unit, by attempt, against an optional `limit`.

    Until a ticket has been worked to its end, several jobs need room for `assumed` each.
    """

    def __init__(self, limit: float | None, assumed: float) -> None:
        self.limit = limit
        self._assumed = assumed
        self._live: dict[Hashable, float] = {}
        self._ended_total = self._highest = 0.0
        self._has_worked = False
        self._paid_count, self._paid_total = 0, 0.0  # of whole attempts that spent anything

    @property
    def spent(self) -> float:
        return self._ended_total + sum(list(self._live.values()))

    @property
    def is_blind(self) -> bool:
        """Whether it has a limit to keep, and attempts end without saying what they spent."""
        return self.limit is not None and self._has_worked and not self._highest

    def update(self, attempt: Hashable, so_far: float | None) -> None:
        self._live[attempt] = so_far or 0.0
        self._highest = max(self._highest, self._live[attempt])

    def end(self, attempt: Hashable, whole: bool) -> None:
        """One that was cut short says little of what the next will cost."""
        spent = self._live.pop(attempt, 0.0)
        self._ended_total += spent
        self._has_worked |= whole
        if whole and spent:
            self._paid_count += 1
            self._paid_total += spent

    def affords_another(self, under_way: int) -> bool:
        if self.limit is None:
            return True
        usual = self._paid_total / self._paid_count if self._paid_count else self._highest
        if under_way and not self._has_worked:
            usual = max(usual, self._assumed)
        to_come = sum(max(0.0, usual - so_far) for so_far in self._live.values())
        to_come += usual * (under_way - len(self._live) + 1)
        return self.spent < self.limit and self.spent + to_come <= self.limit + _ROUNDING


class Budget:
    def __init__(self, max_cost: float | None, max_tokens: int | None) -> None:
        self.dollars = Meter(max_cost, _ASSUMED_DOLLARS)
        self.tokens = Meter(max_tokens, _ASSUMED_TOKENS)
        self._meters = {"max_cost": self.dollars, "max_tokens": self.tokens}

    @property
    def spent(self) -> dict[str, float]:
        return {"cost_usd": round(self.dollars.spent, 9), "tokens_used": round(self.tokens.spent)}

    def end(self, attempt: Hashable, whole: bool) -> str | None:
        """Returns the name of a limit that cannot be kept, if there is one."""
        for meter in self._meters.values():
            meter.end(attempt, whole)
        return next((name for name, meter in self._meters.items() if meter.is_blind), None)

    def objection(self, under_way: int) -> str | None:
        """The name of the limit that one more attempt would be likely to pass."""
        meters = self._meters.items()
        return next((name for name, meter in meters if not meter.affords_another(under_way)), None)
