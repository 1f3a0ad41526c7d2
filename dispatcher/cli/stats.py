"""`warp stats`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dispatcher.cli.log import TIMES, since_option
from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from dispatcher.explain.moments import parse_time
from dispatcher.presenting import clock, counted, inline, money
from events.attempts import Spent

if TYPE_CHECKING:
    from dispatcher.explain.agents import AgentFigures
    from dispatcher.explain.stats import Stats
    from projections.queries.holds import Holds


@command("stats", "warp stats --since 8h")
@since_option(help=f"Such as {TIMES}. [the whole log]")
@with_client
def stats(client: Client, as_json: bool, since: str | None) -> None:
    """Compare agents, and warm and cold starts, in money and time."""
    from dispatcher.explain.stats import stats as count

    found = client.read(
        lambda stored, seen: count(
            stored, None if since is None else parse_time(since, seen.now), seen.now
        )
    )
    answer(found, as_json, lambda: _lines(found))


def _lines(found: "Stats") -> Iterator[str]:
    from dispatcher.explain.costs import saving_lines, spending_line

    span = "" if found.since is None else f" since {clock(found.since)}"
    yield f"{counted(found.claims, 'claim')} and {counted(found.completed, 'completion')}{span}."
    in_epics = found.warm_starts + found.cold_starts
    share = f" ({found.warm_starts / in_epics:.0%} warm)" if in_epics else ""
    alone = f", and {found.without_parent:,} in no epic" if found.without_parent else ""
    yield f"Starts   {found.warm_starts:,} warm, {found.cold_starts:,} cold{share}{alone}"
    tallies = {"Reasons": found.reasons, "Contexts": found.contexts, "Outcomes": found.outcomes}
    for title, tally in tallies.items():
        if tally:
            yield f"{title:<9}{', '.join(f'{count:,} {name}' for name, count in tally.items())}"
    yield f"Holds    {_holds(found.holds)}"
    yield f"Spent    {spending_line(found)}"
    if found.spent == Spent() and found.completed:
        yield "Agents report their cost with `warp complete --cost-usd USD` or `--tokens-used N`."
    if len(found.agents) > 1:
        yield from map(_agent, found.agents)
    yield from (savings := list(saving_lines(found)))
    if savings:
        yield "These compare different tickets. Ranges are 95% intervals."


def _agent(each: "AgentFigures") -> str:
    models = f" ({', '.join(each.models)})" if each.models else ""
    parts = [f"{each.landed:,} landed", counted(each.failed, "failed attempt")]
    parts.append(counted(each.repairs, "repair"))
    if each.cost_per_landed is not None:
        parts.append(f"{money(each.cost_per_landed)} for each landed ticket, failures included")
    elif each.spent.cost_usd:
        parts.append(f"{money(each.spent.cost_usd)} spent")
    return inline(f"Agent    {each.profile}{models}: {', '.join(parts)}")


def _holds(holds: "Holds") -> str:
    if not holds.given:
        return "none"
    others = {"passed over": holds.passed_over, "dropped": holds.dropped, "open": holds.open}
    rest = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    return f"{holds.given:,} given: {holds.taken:,} taken, {holds.lapsed:,} lapsed{rest}"
