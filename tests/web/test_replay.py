from random import Random

from dispatcher.explain.replay import snapshot
from dispatcher.rules.ledger import Ledger, folded
from dispatcher.web.replay import Replayer
from events import requests
from events.values import Caller


class RememberedLog:
    """A log in memory that counts the events read from it."""

    def __init__(self, seed):
        chance, ledger, working = Random(seed), Ledger(), {}
        for now in range(seed, 3_000_000, 5000):
            if ledger.state.counts["ready"] < 8:
                epic = ledger.submit(requests.Add("An epic", epic=True), now).id
                for _ in range(5):
                    ledger.submit(requests.Add("A ticket", parent=epic), now)
            caller = Caller(f"agent-{chance.randrange(4)}")
            if caller in working:
                ending = requests.Complete if chance.random() < 0.8 else requests.Release
                ledger.submit(ending(caller, working.pop(caller)), now)
            else:
                working[caller] = ledger.submit(requests.Next(caller), now).id
        self.records, self.read = ledger.records, 0

    def head(self):
        return len(self.records)

    def pick(self, numbers):
        return [self.records[seq - 1] for seq in numbers]

    def pages(self, after, through):
        self.read += through - after
        return [self.records[after:through]]


def check(replayer, log, event):
    afresh = folded(log.records[:event])
    with replayer.at(log, event) as state:
        assert snapshot(state, state.at, "agent-1", 9) == snapshot(afresh, afresh.at, "agent-1", 9)
        assert (state.tickets, state.families) == (afresh.tickets, afresh.families)
        assert (state.attempts, state.children) == (afresh.attempts, afresh.children)


def test_any_order_of_steps_gives_what_a_fold_from_the_start_gives():
    log, replayer, chance, event = RememberedLog(1), Replayer(near=10), Random(1), 0
    for _ in range(80):
        near = min(log.head(), max(0, event + chance.randint(-15, 15)))
        event = chance.choice([near, chance.randint(0, log.head())])
        check(replayer, log, event)


def test_small_steps_either_way_do_not_fold_the_log_again():
    log, replayer = RememberedLog(1), Replayer(near=10)
    check(replayer, log, 1000)
    for event in [*range(1000, 1050, 5), *range(1050, 950, -5)]:
        log.read = 0
        check(replayer, log, event)
        assert log.read <= 160


def test_a_log_that_was_replaced_is_folded_afresh():
    replayer = Replayer(near=10)
    check(replayer, RememberedLog(1), 900)
    check(replayer, RememberedLog(2), 905)
