"""`--max-cost` and `--max-tokens`: what a run has spent, and whether it can afford more. No I/O."""

from collections.abc import Hashable

_ROUNDING = 1e-9


class Meter:
    """Spending in one unit, by attempt, against an optional `limit`."""

    def __init__(self, limit: float | None) -> None:
        self.limit = limit
        self._ended_total = 0.0
        self._ended = 0
        self._paying = 0  # of the attempts that ended, those that spent anything
        self._live: dict[Hashable, float] = {}

    @property
    def spent(self) -> float:
        return self._ended_total + sum(list(self._live.values()))

    @property
    def is_blind(self) -> bool:
        """Whether it has a limit to keep, and attempts end without saying what they spent."""
        return self.limit is not None and self._ended > 0 and not self._paying

    def update(self, attempt: Hashable, so_far: float | None) -> None:
        self._live[attempt] = so_far or 0.0

    def end(self, attempt: Hashable, whole: bool) -> None:
        """One that spent nothing says little of the next, unless it ran its `whole` course."""
        spent = self._live.pop(attempt, 0.0)
        self._ended_total += spent
        self._ended += whole or spent > 0
        self._paying += spent > 0

    def affords_another(self, under_way: int, is_early: bool) -> bool:
        """Until an attempt has ended there is little to go by, so at first one runs alone."""
        if self.limit is None:
            return True
        if self.spent >= self.limit or (is_early and under_way and not self._ended):
            return False
        usual = self._ended_total / self._paying if self._paying else max([0, *self._live.values()])
        to_come = sum(max(0.0, usual - so_far) for so_far in self._live.values())
        to_come += usual * (under_way - len(self._live) + 1)
        return self.spent + to_come <= self.limit + _ROUNDING


class Budget:
    def __init__(self, max_cost: float | None, max_tokens: int | None) -> None:
        self.dollars, self.tokens = Meter(max_cost), Meter(max_tokens)
        self.meters = {"max_cost": self.dollars, "max_tokens": self.tokens}

    @property
    def dollars_left(self) -> float | None:
        limit = self.dollars.limit
        return None if limit is None else max(0.0, limit - self.dollars.spent)

    @property
    def spent(self) -> dict[str, float]:
        return {"cost_usd": round(self.dollars.spent, 9), "tokens_used": round(self.tokens.spent)}

    def end(self, attempt: Hashable, whole: bool) -> str | None:
        """Returns the flag of a limit that cannot be kept, if there is one."""
        for meter in self.meters.values():
            meter.end(attempt, whole)
        blind = (name for name, meter in self.meters.items() if meter.is_blind)
        return next((f"--{name.replace('_', '-')}" for name in blind), None)

    def objection(self, under_way: int, is_early: bool = False) -> str | None:
        """The name of the limit that one more attempt would be likely to pass."""
        refusing = (
            name for name, m in self.meters.items() if not m.affords_another(under_way, is_early)
        )
        return next(refusing, None)
