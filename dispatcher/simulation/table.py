"""The findings of a simulation, as lines and as data, each with what was assumed."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from dispatcher.presenting import counted, money
from dispatcher.run.config import Strategy
from dispatcher.simulation.conversations import World
from dispatcher.simulation.costs import Bills, Estimate, mean
from dispatcher.simulation.model import Assumptions
from dispatcher.simulation.scoring import Bill, Score
from dispatcher.simulation.study import Findings
from events.times import roughly
from events.times import spell_duration as spell
from events.values import Settings

_POLICY_ROW = "{:<10}{:>11}{:>9}{:>11}{:>15}{:>11}"
_CONTEXT_ROW = "{:<9}{:>11}{:>9}{:>10}{:>7}{:>9}{:>12}{:>12}"
_NOT_DURATIONS = ("agents", "sigma", "seed", "unfinished", "ignore_blockers")
_FROM_THE_LOG = ("work", "sigma", "arrive_every")
_CACHES = {
    "prefix": "a conversation stays cached for {}",
    "end": "only a conversation's end stays cached, for {}",
    "none": "nothing stays cached between tickets",
}


class Results(Struct, frozen=True, kw_only=True):
    """What `warp simulate` found, and what it was asked."""

    found: Findings
    bills: Bills
    estimate: Estimate
    assumed: Assumptions
    world: World
    settings: Settings
    runs: int


def lines(results: Results) -> Iterator[str]:
    workloads = [workload for workload, _ in results.found.first]
    name = workloads[0].name if len(workloads) == 1 else f"{len(workloads)} files, summed"
    tickets = counted(results.found.tickets, "ticket")
    epics = counted(sum(len(each.epics) for each in workloads), "epic")
    yield f"{name}: {tickets}, {epics}, {counted(results.assumed.agents, 'agent')}"
    if cyclic := results.found.blockers_in_cycles:
        yield f"Ignored {counted(cyclic, 'blocker')} in a cycle, at which a real run would stop."
    yield ""
    yield from _estimate(results.estimate, results.found)
    yield ""
    yield from _costs(results)
    yield ""
    yield from _routing(results)


def data(results: Results) -> dict[str, Any]:
    found, world = results.found, results.world
    tuned = {name: getattr(results.settings, name) for name in ("ttl", "hold", "urgent_after")}
    given = {
        name: value if name in _NOT_DURATIONS else value / 1000
        for name, value in (asdict(results.assumed) | tuned).items()
        if found.actual is None or name not in _FROM_THE_LOG
    }
    of_the_world = {f"{name}_price": price for name, price in _dollars(world).items()} | {
        "cache": world.cache,
        "cache_ttl": world.cache_ttl / 1000,
        "base_tokens": world.base_tokens,
        "reread": world.reread,
        "forks": world.forks,
        "shapes": world.shapes.name,
    }
    return {
        "estimate": results.estimate,
        "contexts": {strategy: mean(runs) for strategy, runs in results.bills.items()},
        "policies": found.scores,
        "actual": found.actual,
        "tickets": found.tickets,
        "blockers_in_cycles": found.blockers_in_cycles,
        "assumptions": given | of_the_world | {"runs": results.runs},
    }


def _estimate(estimate: Estimate, found: Findings) -> Iterator[str]:
    left = counted(estimate.tickets, "unfinished ticket")
    subject = f" for the {left}" if estimate.tickets < found.tickets else ""
    if found.actual is not None:
        yield f"Modelled cost of that work: {money(estimate.cost_usd)}. See also `warp report`."
    elif estimate.tickets:
        yield f"Estimate{subject}: {money(estimate.cost_usd)}, done in {_time(estimate.makespan)}."
    else:
        yield "Every ticket is finished, so there is nothing left to pay for."
    if estimate.tickets and (usual := estimate.cost_usd_range):
        yield f"Eight simulated runs in ten cost {money(usual[0])} to {money(usual[1])}."
    if subject:
        yield "The tables count finished tickets too, unless you give --unfinished."


def _costs(results: Results) -> Iterator[str]:
    world, fresh = results.world, results.bills["fresh"]
    headings = ("context", "cost", "÷ fresh", "in epics", "forks", "resumes", "makespan", "work")
    yield _CONTEXT_ROW.format(*headings)
    yield from (_context_row(name, mean(runs), mean(fresh)) for name, runs in results.bills.items())
    yield ""
    seeds = _seeds(results.assumed.seed, len(fresh))
    yield f"Modelled: `warp run` with each --context, under {results.settings.policy}; {seeds}."
    yield "Only a ticket in an epic can start warm. No attempt fails."
    drawn = "Turns, tokens and times" if world.shapes_give_times else "Turns and tokens"
    yield f"{drawn} are those of {world.shapes.name}."
    yield (
        f"The program sends {world.base_tokens:,} tokens before the prompt;"
        f" a warm start reads {world.reread:.0%} again;"
    )
    prices = (f"{name.replace('_', ' ')} ${it:g}" for name, it in _dollars(world).items())
    yield f"{_CACHES[world.cache].format(spell(world.cache_ttl))}."
    yield f"A million tokens: {', '.join(prices)}."


def _context_row(name: Strategy, bill: Bill, fresh: Bill) -> str:
    return _CONTEXT_ROW.format(
        name,
        money(bill.cost_usd),
        _ratio(bill.cost_usd, fresh.cost_usd),
        _ratio(bill.cost_usd_in_epics, fresh.cost_usd_in_epics),
        round(bill.forks),
        round(bill.resumes),
        _time(bill.makespan),
        _time(bill.work),
    )


def _dollars(world: World) -> dict[str, float]:
    multiples = {"input": 1.0} | asdict(world.prices)
    return {name: round(each * world.input_price, 6) for name, each in multiples.items()}


def _routing(results: Results) -> Iterator[str]:
    found, settings = results.found, results.settings
    headings = ("policy", "cold starts", "÷ floor", "makespan", "P0-P1 done in", "work")
    yield "A second model, of routing alone, for agents that keep their own context."
    if results.world.shapes_give_times:
        works = (found.scores[settings.policy].work, mean(results.bills["auto"]).work)
        here, above = (_time(work / (found.tickets or 1)) for work in works)
        yield f"Here a ticket is assumed to take {here}; above, the measured ones took {above}."
        yield "So use these times only to compare the policies, and go by the estimate at the top."
    yield ""
    yield _POLICY_ROW.format(*headings)
    if found.actual is not None:
        yield _policy_row("(actual)", found.actual)
    yield from (_policy_row(policy, score) for policy, score in found.scores.items())
    yield ""
    yield "The floor is one cold start for each epic. Work is the agents' time, including"
    yield "priming: the reading that a warm agent is spared."
    yield (
        f"Settings: ttl {spell(settings.ttl)}, hold {spell(settings.hold)}, urgent-after"
        f" {spell(settings.urgent_after)}; {_seeds(results.assumed.seed, results.runs)}."
    )
    yield from _assumptions(results.assumed, from_log=found.actual is not None)


def _policy_row(name: str, score: Score) -> str:
    return _POLICY_ROW.format(
        name,
        round(score.cold_starts, 1),
        _ratio(score.cold_starts, score.floor),
        *map(_time, (score.makespan, score.urgent_finish, score.work)),
    )


def _assumptions(assumed: Assumptions, from_log: bool) -> Iterator[str]:
    priming = f"{spell(assumed.priming)} of priming unless warm"
    if from_log:
        yield "Arrivals, durations and gaps are the log's, for the claims that were completed."
        yield f"Assumed, not observed: {priming}, and at most half a cold claim."
        return
    every = assumed.arrive_every
    opening = f"a ticket opens every {spell(every)}" if every else "all tickets open at the start"
    yield f"Assumed, not observed: {opening}; {priming};"
    yield (
        f"work of about {spell(assumed.work)} (lognormal, sigma {assumed.sigma:g});"
        f" {spell(assumed.gap_min)} to {spell(assumed.gap_max)} before an agent asks again."
    )
    yield f"Blockers are {'ignored' if assumed.ignore_blockers else 'kept'}."


def _seeds(first: int, runs: int) -> str:
    return f"seed {first}" if runs == 1 else f"mean of {runs} seeds from {first}"


def _ratio(one: float, other: float) -> str:
    return f"{one / other:.2f}" if other else "-"


def _time(seconds: float) -> str:
    return roughly(round(seconds * 1000)) if seconds else "-"
