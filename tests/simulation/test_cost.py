from random import Random
from statistics import fmean, median

import pytest
from msgspec.structs import replace

from dispatcher.simulation.conversations import Conversations, Prices, World
from dispatcher.simulation.costs import bills
from dispatcher.simulation.model import Assumptions, modelled
from dispatcher.simulation.shapes import Shapes
from dispatcher.simulation.simulator import simulate
from dispatcher.simulation.study import Subject
from events.measures import Phase
from events.values import Settings, SourceTicket

SECOND = 1000
# A dollar a token, so that a bill can be worked out by hand.
SMALL = World(
    input_price=1e6,
    base_tokens=9_000,
    cached_base=8_000,
    reread=0,
    shapes=Shapes(
        primings=[Phase(turns=1, tokens=20_000, output=100, took=60 * SECOND)],
        works=[Phase(turns=1, tokens=2_000, output=400, took=100 * SECOND)],
    ),
)


def epics(sizes):
    return [
        SourceTicket(f"e{epic}.{n}", "A ticket", parent=f"e{epic}", created_at=epic)
        for epic, size in enumerate(sizes)
        for n in range(size)
    ]


def stints(world, strategy, size=2, **assumed):
    workload = modelled("test", epics([size]), replace(Assumptions(agents=1), **assumed))
    return simulate(workload, Settings(), Conversations(world, strategy, seed=0))


def against_fresh(sizes, world, agents=6, runs=1):
    subject = Subject([lambda assumed: modelled("test", epics(sizes), assumed)], world=world)
    found = bills(subject, Assumptions(agents), runs, ("fresh", "auto"))
    return [auto.cost_usd / fresh.cost_usd for fresh, auto in zip(*found.values(), strict=True)]


def test_the_first_fork_pays_for_the_priming_and_the_next_only_for_carrying_it():
    [fresh], (first, fork) = stints(SMALL, "fresh", 1), stints(SMALL, "fork")
    assert fresh.cost_usd == pytest.approx(0.1 * (8_000 + 10_000) + 1.25 * 22_000 + 5 * 500)
    assert fork.cost_usd == pytest.approx(0.1 * (30_000 + 31_000) + 1.25 * 1_000 + 5 * 400)
    assert first.cost_usd - fork.cost_usd == pytest.approx(0.1 * 18_000 + 1.25 * 22_000 + 5 * 100)
    assert [each.end - each.start for each in (fresh, first, fork)] == [160_000, 193_600, 133_600]


@pytest.mark.parametrize(
    ("strategy", "world", "lost"),
    [
        ("fork", {"cache": "end"}, 22_000),
        ("fork", {"cache_ttl": 30 * SECOND}, 22_000),
        ("resume", {"cache": "end"}, 0),
        ("resume", {"cache": "none"}, 23_400 - 1_000),
    ],
)
def test_what_the_cache_has_lost_is_written_again(strategy, world, lost):
    hit, miss = (stints(each, strategy)[1] for each in (SMALL, replace(SMALL, **world)))
    assert miss.cost_usd - hit.cost_usd == pytest.approx(lost * (1.25 - 0.1))


def test_a_program_that_cannot_fork_never_does():
    assert {each.context for each in stints(replace(SMALL, forks=False), "auto", 6)} == {"fresh"}


def test_an_agent_that_joins_an_epic_waits_for_its_priming_and_does_not_pay_for_it():
    first, second = stints(SMALL, "fork", agents=2, arrive_every=20 * SECOND)
    assert (first.context, second.context) == ("fork", "fork")
    assert first.end == second.end
    assert second.cost_usd == stints(SMALL, "fork")[1].cost_usd


@pytest.mark.parametrize(
    ("world", "limit"),
    [
        (World(), 0.97),
        (World(prices=Prices(cache_read=0.05)), 0.89),
        (World(base_tokens=41_000), 0.9),
        (World(cache="end"), 1.04),
        (World(cache="none"), 1.02),
        (World(reread=0.6), 1.04),
    ],
    ids=["usual", "cheap reads", "large base", "end cached", "no cache", "little in common"],
)
def test_auto_saves_where_it_can_and_loses_little_where_it_cannot(world, limit):
    """On as many epics as the public backlogs have, of about their sizes."""
    draw = Random(0)
    [ratio] = against_fresh([draw.randint(1, 13) for _ in range(158)], world)
    assert ratio <= limit


@pytest.mark.parametrize(("agents", "limit"), [(1, 1.04), (4, 1.07)])
@pytest.mark.parametrize("world", [World(cache="end"), World(cache="none"), World(reread=0.6)])
def test_one_epic_of_twelve_is_enough_to_find_out_that_carrying_does_not_pay(world, agents, limit):
    """Every job has forked by the time that the first fork shows how much it reads again."""
    ratios = against_fresh([12], world, agents, runs=30)
    assert fmean(ratios) <= limit


def test_the_default_shapes_have_the_measured_medians_and_means():
    draw, shapes = Random(0), Shapes()
    for phases, turns, tokens in (
        ([shapes.priming(draw) for _ in range(4000)], (7, 11), (27_000, 36_000)),
        ([shapes.work(draw) for _ in range(4000)], (20, 25), (14_000, 21_000)),
    ):
        for name, expected in (("turns", turns), ("tokens", tokens)):
            drawn = [getattr(phase, name) for phase in phases]
            assert (median(drawn), fmean(drawn)) == pytest.approx(expected, rel=0.07)
