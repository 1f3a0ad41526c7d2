"""Seats at workers and restart windows, with no processes."""

import random

import pytest

from dispatcher import Supervisor
from dispatcher.fleet.supervision import RestartWindow
from dispatcher.run.member import Member
from dispatcher.run.seating import Seating
from events.values import Caller, Filters


def agent(name, pin=None, last=None):
    return Member(Caller(name), ("true",), pin, Filters((name,)), last_worker=last)


def seat(seating, *members, working=True):
    for member in members:
        seating.join(member)
    for member in seating.deal():
        if working:
            seating.begin(member)
    return [member.seat for member in members]


def test_an_elastic_agent_returns_to_its_last_worker_or_is_stolen():
    ada, bob = agent("ada", last=2), agent("bob", last=2)
    seating = Seating([ada, bob], workers=3)
    assert seat(seating, ada) == [2]
    assert seat(seating, bob) == [0]


def test_an_agent_that_is_only_asking_does_not_drive_another_from_its_worker():
    ada, bob = agent("ada", last=1), agent("bob", last=1)
    seating = Seating([ada, bob], workers=2)
    assert seat(seating, ada, bob, working=False) == [1, None]
    seating.leave(ada)
    assert seating.deal() == [bob]
    assert bob.seat == 1


def test_an_elastic_agent_keeps_off_a_pinned_worker_while_another_is_free():
    ada, docs = agent("ada"), agent("docs", pin=0)
    assert seat(Seating([ada, docs], workers=2), ada, docs) == [1, 0]


def test_a_newcomer_goes_first_and_then_the_agent_with_most_work_ahead():
    quick, slow, newcomer = members = [agent("quick"), agent("slow"), agent("newcomer")]
    seating = Seating(members, workers=2)
    seating.workload.ready = {quick.filters: 5, slow.filters: 4}
    for member, seconds in ((quick, 1), (slow, 30)):
        seating.workload.record(member, seconds)
        seating.join(member, after_a_turn=True)
    seating.join(newcomer)
    assert seating.deal() == [newcomer, slow]


@pytest.mark.parametrize("seed", range(20))
def test_pins_hold_no_worker_idles_and_no_agent_starves(seed):
    draw = random.Random(seed)
    workers = draw.randint(1, 4)
    pins = [None] * workers + list(range(workers))
    members = [agent(f"a{n}", draw.choice(pins)) for n in range(draw.randint(1, 9))]
    seating = Seating(members, workers)
    for member in members:
        seating.join(member)
    seating.workload.ready = {member.filters: draw.randrange(50) for member in members}
    passed_over = dict.fromkeys(members, 0)
    for _ in range(300):
        while dealt := seating.deal():
            for member in dealt:
                assert member.pin in (None, member.seat)
                seating.begin(member)
                passed_over[member] = 0
        free = set(range(workers)) - set(seating.seated)
        waiting = [member for member in members if member.seat is None]
        assert not any(free and member.pin in (None, *free) for member in waiting)

        worker, finished = draw.choice(list(seating.seated.items()))
        seating.leave(finished)
        seating.join(finished, after_a_turn=True)
        for member in waiting:
            passed_over[member] += member.pin in (None, worker)
        assert max(passed_over.values()) <= 2 * len(members)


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
