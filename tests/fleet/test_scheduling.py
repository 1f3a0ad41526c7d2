"""Workers for agents and restart windows, with no processes."""

import random

import pytest

from dispatcher import Supervisor
from dispatcher.clock import Clock
from dispatcher.fleet.supervision import RestartWindow
from dispatcher.run.agent import Agent
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.health import Gate
from dispatcher.run.profiles import Profile
from dispatcher.run.scheduler import Scheduler
from events.values import Caller, Filters


def agent(name, pin=None, last=None):
    return Agent(
        caller=Caller(name),
        profiles=[Profile(name="a", command=("true",))],
        pin=pin,
        filters=Filters((name,)),
        last_worker=last,
    )


def scheduler_for(agents, workers):
    options = Config(workers=workers, worker_dir=".")
    return Scheduler(agents, Gate(options, agents, Control(print, Clock()), is_fleet=True))


def assign(scheduler, *agents, working=True):
    for each in agents:
        scheduler.join(each)
    for each in scheduler.assign():
        if working:
            scheduler.begin(each)
    return [each.worker for each in agents]


def test_an_elastic_agent_returns_to_its_last_worker_or_is_stolen():
    ada, bob = agent("ada", last=2), agent("bob", last=2)
    scheduler = scheduler_for([ada, bob], 3)
    assert assign(scheduler, ada) == [2]
    assert assign(scheduler, bob) == [0]


def test_an_agent_that_is_only_asking_does_not_drive_another_from_its_worker():
    ada, bob = agent("ada", last=1), agent("bob", last=1)
    scheduler = scheduler_for([ada, bob], 2)
    assert assign(scheduler, ada, bob, working=False) == [1, None]
    scheduler.leave(ada)
    assert scheduler.assign() == [bob]
    assert bob.worker == 1


def test_an_elastic_agent_keeps_off_a_pinned_worker_while_another_is_free():
    ada, docs = agent("ada"), agent("docs", pin=0)
    assert assign(scheduler_for([ada, docs], 2), ada, docs) == [1, 0]


def test_a_newcomer_goes_first_and_then_the_agent_with_most_work_ahead():
    quick, slow, newcomer = agents = [agent("quick"), agent("slow"), agent("newcomer")]
    scheduler = scheduler_for(agents, 2)
    scheduler.workload.ready = {quick.filters: 5, slow.filters: 4}
    for each, seconds in ((quick, 1), (slow, 30)):
        scheduler.workload.record(each, seconds)
        scheduler.join(each, after_a_turn=True)
    scheduler.join(newcomer)
    assert scheduler.assign() == [newcomer, slow]


@pytest.mark.parametrize("seed", range(20))
def test_pins_hold_no_worker_idles_and_no_agent_starves(seed):
    draw = random.Random(seed)
    workers = draw.randint(1, 4)
    pins = [None] * workers + list(range(workers))
    agents = [agent(f"a{n}", draw.choice(pins)) for n in range(draw.randint(1, 9))]
    scheduler = scheduler_for(agents, workers)
    for each in agents:
        scheduler.join(each)
    scheduler.workload.ready = {each.filters: draw.randrange(50) for each in agents}
    passed_over = dict.fromkeys(agents, 0)
    for _ in range(300):
        while assigned := scheduler.assign():
            for each in assigned:
                assert each.pin in (None, each.worker)
                scheduler.begin(each)
                passed_over[each] = 0
        free = set(range(workers)) - set(scheduler.busy)
        waiting = [each for each in agents if each.worker is None]
        assert not any(free and each.pin in (None, *free) for each in waiting)

        worker, finished = draw.choice(list(scheduler.busy.items()))
        scheduler.leave(finished)
        scheduler.join(finished, after_a_turn=True)
        for each in waiting:
            passed_over[each] += each.pin in (None, worker)
        assert max(passed_over.values()) <= 2 * len(agents)


def is_restarted(window, ticket, now=0):
    window.note_failure(ticket, now)
    return window.objection is None


def test_restarts_count_only_within_the_window():
    window = RestartWindow(Supervisor(restart=2, within=60))
    allowed = []
    for now in (0, 30, 61, 70):
        allowed.append(is_restarted(window, f"t{now}", now))
        window.note_success()
    assert allowed == [True, True, True, False]


def test_repeated_failures_of_one_ticket_count_once():
    window = RestartWindow(Supervisor(restart=1))
    assert [is_restarted(window, ticket) for ticket in "aaaaab"] == [True] * 5 + [False]


@pytest.mark.parametrize(
    ("supervisor", "restarts"),
    [(Supervisor(), 3), (Supervisor(restart=1), 3), (Supervisor(restart=6), 6)],
)
def test_failures_slower_than_the_window_are_forgiven_only_by_a_success(supervisor, restarts):
    window = RestartWindow(supervisor)
    hours = iter(range(0, 100 * 3600, 3600))
    assert all(is_restarted(window, f"a{n}", next(hours)) for n in range(restarts))
    window.note_success()
    allowed = [is_restarted(window, f"b{n}", next(hours)) for n in range(restarts + 1)]
    assert allowed == [True] * restarts + [False]
