"""A replay from an excerpt of the log shows what a replay of all of it shows."""

import os
from random import Random

import pytest

from dispatcher import Client, WarpError
from dispatcher.presenting import rfc3339
from dispatcher.web.board import board
from dispatcher.web.look import Query, looking
from dispatcher.web.panel import panel
from dispatcher.web.rewind import Rewinder
from tests.web.history import CALLERS, RandomHistory

SEEDS = int(os.environ.get("EXCERPT_SEEDS", "6"))


class ExcerptsOnly(Rewinder):
    def at(self, log, event):
        raise AssertionError("it fell back to a whole replay")


def both(client, view, query, whole):
    def shown(look, rewinder):
        try:
            return view(look, Query(query), rewinder)
        except WarpError as error:
            return error.message

    return looking(client, lambda look: (shown(look, ExcerptsOnly()), shown(look, whole)))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_on_random_histories(seed, redis_url, queue_name):
    history, chance, whole = RandomHistory(seed, 900), Random(seed), Rewinder(reach=0)
    records = list(history.ledger.records)
    history.store(redis_url, queue_name)
    with Client(redis_url, queue_name) as client:
        for record in records[-100::7]:
            at = chance.choice([str(record.seq), rfc3339(record.at + 1500)])
            query = {"at": at, "agent": chance.choice(CALLERS).agent}
            query |= dict.fromkeys(["ready", "parked", "blocked"], chance.choice(["2", "10"]))
            excerpt, expected = both(client, board, query, whole)
            assert excerpt == expected
            query["ticket"] = history.some(chance.choice([20, None]))
            excerpt, expected = both(client, panel, query, whole)
            assert excerpt == expected
