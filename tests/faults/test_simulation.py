from collections import Counter

from events.attempts import Outcome
from tests.faults.campaign import AFTER_LANDING, account, verdict
from tests.faults.simulation import Simulation
from tests.faults.weather import CHANCES


def test_no_history_breaks_a_promise_and_every_fault_and_outcome_comes_up():
    tally = Counter()
    failures = [account(seed, found) for seed in range(60) if (found := verdict(seed, tally))]
    assert not failures, "\n".join(failures)
    assert [fault for fault in (*CHANCES, *Outcome, *AFTER_LANDING) if not tally[fault]] == []


def test_a_seed_gives_the_same_history_again():
    assert Simulation(7).run() == Simulation(7).run()
    assert Simulation(7).run().log != Simulation(8).run().log
