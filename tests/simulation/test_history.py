import pytest

from dispatcher.rules.ledger import Ledger
from dispatcher.simulation import history
from dispatcher.simulation.model import Assumptions
from dispatcher.simulation.scoring import POLICIES
from dispatcher.simulation.simulator import simulate
from events import requests
from events.values import Caller, Settings
from tests.simulation.backlogs import SAMPLE, read

MINUTE = 60_000
EVENING = 1_800_000_000_000


class Night:
    def __init__(self):
        self.ledger = Ledger()
        self.at(-60, requests.Add("An epic", "e", epic=True))

    def at(self, minute, ask):
        self.ledger.submit(ask, EVENING + minute * MINUTE)

    def add(self, minute, *ids):
        for id in ids:
            self.at(minute, requests.Add(id, id, parent="e"))

    def work(self, agent, ticket, start, end):
        self.at(start, requests.Take(Caller(agent), ticket))
        self.at(end, requests.Complete(Caller(agent), ticket))

    def shipped(self, since=0):
        return history.shipped_since(self.ledger.records, since)

    def jobs(self):
        return history.relived("night", self.shipped(), Assumptions()).jobs


@pytest.mark.parametrize("policy", POLICIES)
def test_a_night_relived_under_its_own_policy_goes_as_it_went(policy):
    workload, settings, ledger = read(SAMPLE, 3), Settings(policy), Ledger()
    night = simulate(workload, settings)
    tickets = workload.tickets
    ledger.submit(requests.Configure("policy", policy), EVENING)
    ledger.submit(requests.Import(tickets), EVENING)
    deeds = [(stint.start, requests.Take, stint) for stint in night]
    deeds += [(stint.end, requests.Complete, stint) for stint in night]
    for time, ask, stint in sorted(deeds, key=lambda deed: deed[0]):
        ledger.submit(ask(Caller(f"agent-{stint.agent}"), stint.ticket), EVENING + time)

    shipped = history.shipped_since(ledger.records, 0)
    assert history.fleet_size(shipped) == 3
    assert history.as_it_went(shipped) == night
    assert simulate(history.relived("night", shipped, Assumptions(3)), settings) == night


def test_priming_is_taken_out_of_a_cold_claim_but_never_more_than_half():
    night = Night()
    night.add(-30, "long", "warm", "short")
    night.work("ada", "long", 0, 30)
    night.work("ada", "warm", 32, 52)
    night.work("bob", "short", 60, 64)
    costs = {id: (job.work / MINUTE, job.priming / MINUTE) for id, job in night.jobs().items()}
    assert costs == {"long": (22.5, 7.5), "warm": (20, 7.5), "short": (2, 2)}
    assert night.jobs()["long"].gap == 2 * MINUTE


def test_waiting_for_work_is_an_arrival_and_not_a_gap():
    night = Night()
    night.add(-30, "early")
    night.work("ada", "early", 0, 10)
    night.add(100, "late")
    night.work("ada", "late", 100, 110)
    early, late = night.jobs().values()
    assert (early.arrives, late.arrives) == (0, 100 * MINUTE)
    assert early.gap <= Assumptions().gap_max


def test_only_completed_claims_since_the_given_time_count():
    night = Night()
    night.add(-30, "yesterday", "given-up", "tonight")
    night.work("ada", "yesterday", -20, -10)
    night.at(0, requests.Take(Caller("ada"), "given-up"))
    night.at(1, requests.Release(Caller("ada"), "given-up"))
    night.work("ada", "tonight", 2, 9)
    assert [each.ticket.id for each in night.shipped(since=EVENING)] == ["tonight"]


def test_agents_that_follow_one_another_are_one_seat_and_those_that_take_turns_are_two():
    night = Night()
    night.add(-30, "t1", "t2", "t3")
    night.work("ada", "t1", 0, 10)
    night.work("bob", "t2", 11, 20)
    assert history.fleet_size(night.shipped()) == 1
    night.work("ada", "t3", 21, 30)
    assert history.fleet_size(night.shipped()) == 2
