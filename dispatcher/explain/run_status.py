"""What a run has announced, in sentences, for the report and for `warp status`."""

from collections.abc import Iterator

from dispatcher.presenting import clock, counted, money
from events.values import RunStatus


def budget_of(run: RunStatus) -> Iterator[str]:
    if run.max_cost is not None:
        yield _dollars(run, money(run.max_cost))
    if run.max_tokens is not None:
        yield f"{run.name} used {run.tokens_used:,} of its {run.max_tokens:,} tokens."


def wait_of(run: RunStatus) -> Iterator[str]:
    if run.waiting_for and run.ended_at is None:
        until = f" until {clock(run.waiting_until)}" if run.waiting_until else ""
        yield f"{run.name} waits{until}: {run.waiting_for}"


def _dollars(run: RunStatus, limit: str) -> str:
    unpriced = run.unpriced_tokens if run.cost_usd else run.unpriced_tokens or run.tokens_used
    tokens = f"{counted(unpriced, 'token')} with no known price"
    if unpriced and not run.cost_usd:
        return f"{run.name} used {tokens}, so its limit of {limit} could not count them."
    spent = f"{run.name} spent {money(run.cost_usd)} of its {limit}"
    return f"{spent}, and also used {tokens}." if unpriced else f"{spent}."
