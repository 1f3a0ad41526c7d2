from functools import partial
from itertools import pairwise
from statistics import median

import pytest
from msgspec.structs import replace

from dispatcher.simulation.model import Assumptions, modelled
from dispatcher.simulation.scoring import POLICIES, Score, score
from dispatcher.simulation.simulator import simulate
from dispatcher.simulation.study import Subject, study
from events.values import Settings, SourceTicket
from tests.simulation.backlogs import LIKE_THE_PUBLIC, generated

MINUTE = 60_000
# Ten minutes of work, five of priming, and one before the agent asks again.
CLOCKWORK = Assumptions(1, 10 * MINUTE, 0, 5 * MINUTE, MINUTE, MINUTE)


def epics(priority=2, **sizes):
    return [
        SourceTicket(f"{epic}{n}", "A ticket", parent=epic, priority=priority)
        for epic, size in sizes.items()
        for n in range(size)
    ]


def run(tickets, settings=None, **assumed):
    workload = modelled("test", tickets, replace(CLOCKWORK, **assumed))
    stints = simulate(workload, settings or Settings())
    return stints, score(workload, stints)


def test_one_agent_primes_once_in_an_epic():
    _, found = run(epics(priority=1, a=3))
    assert found == Score(1, floor=1, makespan=37 * 60, urgent_finish=26 * 60, work=35 * 60)


def test_an_agent_that_asks_after_the_ttl_is_cold_again():
    assert run(epics(a=3), Settings(ttl=MINUTE))[1].cold_starts == 3
    assert run(epics(a=3), Settings(ttl=MINUTE + 1))[1].cold_starts == 1


def test_a_loose_ticket_needs_priming_but_is_no_cold_start():
    _, found = run([SourceTicket("t", "A ticket")])
    assert (found.cold_starts, found.floor, found.work) == (0, 0, 15 * 60)


@pytest.mark.parametrize(("hold", "taker", "start"), [(30_000, 1, 15.5), (2 * MINUTE, 0, 16)])
def test_an_idle_agent_takes_a_held_ticket_when_the_hold_lapses(hold, taker, start):
    # The second agent is free from minute 15.25, just after the first has earned its hold.
    workload = modelled("test", [*epics(a=2), SourceTicket("b", "b")], replace(CLOCKWORK, agents=2))
    workload.jobs["b"] = replace(workload.jobs["b"], gap=15_000)
    last = simulate(workload, Settings(hold=hold))[-1]
    assert (last.ticket, last.agent, last.start) == ("a1", taker, start * MINUTE)


def test_a_ticket_is_not_worked_before_it_arrives():
    stints, found = run(epics(priority=1, a=3), arrive_every=60 * MINUTE)
    assert [stint.start for stint in stints] == [0, 60 * MINUTE, 120 * MINUTE]
    assert found.urgent_finish == 15 * 60


def test_every_leaf_is_work_whatever_its_status_unless_only_the_unfinished_are_wanted():
    tickets = [
        SourceTicket("childless-epic", "x", epic=True),
        SourceTicket("parent", "x", status="closed"),
        SourceTicket("done", "x", parent="parent", status="done"),
        SourceTicket("blocked", "x", parent="parent", status="blocked"),
    ]
    assert {stint.ticket for stint in run(tickets)[0]} == {"done", "blocked"}
    assert list(modelled("test", tickets, replace(CLOCKWORK, unfinished=True)).jobs) == ["blocked"]


def test_draws_follow_the_assumptions_and_the_seed():
    jobs = modelled("test", epics(a=2000), Assumptions()).jobs
    assert median(job.work for job in jobs.values()) == pytest.approx(840_000, rel=0.05)
    assert all(30_000 <= job.gap <= 180_000 for job in jobs.values())
    assert modelled("test", epics(a=8), Assumptions()).jobs["a7"] == jobs["a7"]
    assert modelled("test", epics(a=8), Assumptions(seed=1)).jobs["a7"] != jobs["a7"]


@pytest.mark.parametrize("policy", POLICIES)
def test_each_ticket_is_worked_once_and_no_agent_does_two_at_a_time(policy):
    workload = modelled("test", epics(a=30, b=3, c=9), Assumptions(agents=5))
    stints = simulate(workload, Settings(policy))
    assert sorted(stint.ticket for stint in stints) == sorted(workload.jobs)
    for agent in range(5):
        own = [stint for stint in stints if stint.agent == agent]
        assert all(one.end + 30_000 <= other.start for one, other in pairwise(own))


def test_a_ticket_starts_once_its_blockers_and_its_ancestors_blockers_are_done():
    tickets = [
        *epics(a=2),
        SourceTicket("phase", "x", after=("a",)),
        SourceTicket("b", "x", parent="phase"),
        *epics(b=1),
        SourceTicket("last", "x", after=("phase",)),
    ]
    starts = {stint.ticket: stint.start / MINUTE for stint in run(tickets, agents=4)[0]}
    assert starts == {"a0": 0, "a1": 0, "b0": 15, "last": 30}
    assert run(tickets, agents=4, ignore_blockers=True)[1].makespan == 15 * 60


def test_nothing_waits_for_a_ticket_that_is_not_simulated():
    tickets = [
        SourceTicket("done", "x", status="done"),
        SourceTicket("empty", "x", epic=True),
        SourceTicket("t", "x", after=("done", "empty", "elsewhere")),
    ]
    workload = modelled("test", tickets, replace(CLOCKWORK, unfinished=True))
    assert [stint.ticket for stint in simulate(workload, Settings())] == ["t"]


def test_a_cycle_is_worked_in_any_order_and_what_waits_behind_it_still_waits():
    waits = {"a": "b", "b": "a", "c": "a", "d": "c"}
    tickets = [SourceTicket(id, "x", after=(blocker,)) for id, blocker in waits.items()]
    tickets.append(SourceTicket("child", "x", parent="e", after=("e",)))
    starts = {stint.ticket: stint.start / MINUTE for stint in run(tickets, agents=5)[0]}
    assert starts == {"a": 0, "b": 0, "child": 0, "c": 15, "d": 30}
    assert modelled("test", tickets, CLOCKWORK).blockers_in_cycles == 3


def test_thousands_that_wait_for_one_ticket_all_start():
    tickets = [SourceTicket(f"t{n}", "x", after=("first",)) for n in range(3000)]
    assert len(run([SourceTicket("first", "x"), *tickets], agents=6)[0]) == 3001


@pytest.mark.parametrize(("agents", "most_an_epic"), [(6, 1.3), (16, 1.8)])
def test_the_default_stays_near_the_floor_at_little_cost_to_urgent_work(agents, most_an_epic):
    subject = Subject([partial(generated, LIKE_THE_PUBLIC)])
    cold, spread = study(subject, Assumptions(agents), ["cold", "spread"], 5).scores.values()
    assert spread.cold_starts <= min(most_an_epic * spread.floor, cold.cold_starts / 3)
    assert spread.makespan <= cold.makespan
    assert spread.urgent_finish <= 1.10 * cold.urgent_finish
