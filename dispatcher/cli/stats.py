"""`warp stats`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dispatcher.cli.log import TIMES, since_option
from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from dispatcher.explain.moments import parse_time
from dispatcher.presenting import clock, counted

if TYPE_CHECKING:
    from dispatcher.explain.stats import Holds, Stats, Tokens

_FEW_SAMPLES = 10


@command("stats", "warp stats --since 8h")
@since_option(help=f"Such as {TIMES}. [the whole log]")
@with_client
def stats(client: Client, as_json: bool, since: str | None) -> None:
    """Count warm and cold starts, holds, and the tokens they used."""
    from dispatcher.explain.stats import stats as count

    found = client.read(
        lambda stored, seen: count(
            stored, None if since is None else parse_time(since, seen.now), seen.now
        )
    )
    answer(found, as_json, lambda: _lines(found))


def _lines(found: "Stats") -> Iterator[str]:
    span = "" if found.since is None else f" since {clock(found.since)}"
    yield f"{counted(found.claims, 'claim')} and {counted(found.completed, 'completion')}{span}."
    in_epics = found.warm_starts + found.cold_starts
    share = f" ({found.warm_starts / in_epics:.0%} warm)" if in_epics else ""
    alone = f", and {found.without_parent:,} in no epic" if found.without_parent else ""
    yield f"Starts   {found.warm_starts:,} warm, {found.cold_starts:,} cold{share}{alone}"
    if found.reasons:
        yield f"Reasons  {', '.join(f'{n:,} {term}' for term, n in found.reasons.items())}"
    yield f"Holds    {_holds(found.holds)}"
    for label, line in enumerate(_tokens(found.tokens)):
        yield f"{'' if label else 'Tokens':<9}{line}"


def _holds(holds: "Holds") -> str:
    if not holds.given:
        return "none"
    others = {"passed over": holds.passed_over, "dropped": holds.dropped, "open": holds.open}
    rest = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    return f"{holds.given:,} given: {holds.taken:,} taken, {holds.lapsed:,} lapsed{rest}"


def _tokens(tokens: "Tokens") -> Iterator[str]:
    warm, cold = tokens.warm, tokens.cold
    if not (warm.samples or cold.samples):
        yield "none reported in an epic, so no saving can be given."
        yield "Agents report them with `warp complete --tokens-used N`."
        return
    for name, sample in (("warm", warm), ("cold", cold)):
        size = counted(sample.samples, "ticket")
        if sample.samples:
            yield f"{name}: mean {sample.mean:,}, median {sample.median:,}, over {size}"
        else:
            yield f"{name}: none reported, so there is nothing to compare"
    if tokens.saving is not None:
        few = min(warm.samples, cold.samples) < _FEW_SAMPLES
        caution = "That is too few tickets to rely on." if few else "They were different tickets."
        change = f"{abs(tokens.saving):.0%} {'fewer' if tokens.saving >= 0 else 'more'}"
        yield f"Warm starts used {change} on average. {caution}"
