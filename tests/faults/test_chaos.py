from random import Random

from events.attempts import Outcome
from tests.faults.chaos import FAULTS, run_round
from tests.faults.checker import outcomes


def test_real_processes_keep_every_promise_through_one_fault_of_each_kind():
    history, violations = run_round(FAULTS, Random(1))
    assert violations == []
    ended = outcomes(history)
    assert ended.count("done") > 20
    assert set(ended) | {"lost"} == set(Outcome)  # a lease lapses only if a fault hits a claimant
