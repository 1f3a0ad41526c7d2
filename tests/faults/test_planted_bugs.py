"""The checker is only worth what it catches. Each bug is planted from outside, for one test."""

import ast
import sys
from pathlib import Path

import pytest

from dispatcher.projector.answers import Answers
from dispatcher.projector.leases import Leases
from dispatcher.rules import affinity, importing, outcomes
from events.attempts import CONSEQUENCES, Outcome
from events.values import Filters
from projections.fold import blockers
from projections.model import Ticket
from projections.redis import layout
from tests.faults import checker
from tests.faults.campaign import account, verdict
from tests.faults.memory import MemoryServer
from tests.faults.projectors import MemoryStore


def the_fence_removed(patch):
    """All of it: Redis itself refuses an event whose number is taken, unless it picks the id."""
    apply = MemoryServer.apply

    def apply_unnumbered(server, records, writes):
        server.log += records
        apply(server, [], writes)

    only_the_scripts_checks_removed(patch)
    patch(MemoryServer, "apply", apply_unnumbered)


def only_the_scripts_checks_removed(patch):
    patch(MemoryServer, "fence", lambda *_: None)


def deduplication_removed(patch):
    class Forgetful(dict):
        def get(self, address):
            return None

    start = Answers.__init__

    def start_forgetful(answers, *arguments):
        start(answers, *arguments)
        answers.given = Forgetful(answers.given)

    patch(Answers, "__init__", start_forgetful)


def the_cascade_removed(patch):
    patch(affinity, "cascade", lambda *_: None)


def the_reply_sent_before_the_commit(patch):
    commit_and_reply = MemoryStore.commit

    def reply_and_commit(store, token, commit):
        store.deliver(commit.replies)
        commit.replies = []
        commit_and_reply(store, token, commit)

    patch(MemoryStore, "commit", reply_and_commit)


def holds_ignored(patch):
    patch(Ticket, "held_by", lambda *_: None)


def outages_counted_against_leases(patch):
    patch(Leases, "extend_all", lambda *_: None)


def leases_that_never_lapse(patch):
    start = Leases.start
    patch(Leases, "start", lambda leases, ticket, _: start(leases, ticket, 2**60))


def a_claim_ended_by_anyone(patch):
    check = outcomes.live_claim
    patch(outcomes, "live_claim", lambda ticket, *who: ticket.claim or check(ticket, *who))


def index_entries_never_removed(patch):
    both = layout.set_writes
    patch(layout, "set_writes", lambda *what: (w for w in both(*what) if w[0] != "ZREM"))


def blockers_ignored(patch):
    patch(blockers, "_check_edge", lambda *_: None)


def waiters_never_told(patch):
    patch(blockers, "progressed", lambda *_: None)


def a_ticked_row_taken_as_done(patch):
    patch(importing, "_is_unchecked", lambda *_: False)


def a_deferral_taken_as_a_failure(patch):
    patch(outcomes, "CONSEQUENCES", CONSEQUENCES | {Outcome.DEFERRED: CONSEQUENCES[Outcome.FAILED]})


def missing_work_holds_nothing_up(patch):
    patch(Ticket, "in_doubt", property(lambda _: False))


def a_run_takes_any_plans_tickets(patch):
    patch(Filters, "admit_plan", lambda *_: True)


BUGS = {
    missing_work_holds_nothing_up: "blockers",
    a_run_takes_any_plans_tickets: "ranking",
    blockers_ignored: "blockers",
    waiters_never_told: "nothing stuck",
    a_ticked_row_taken_as_done: "done means done",
    a_deferral_taken_as_a_failure: "affinity",
    the_fence_removed: "sound log",
    only_the_scripts_checks_removed: "nothing stuck",
    deduplication_removed: "acts once",
    the_cascade_removed: "cascade",
    the_reply_sent_before_the_commit: "nothing lost",
    holds_ignored: "holds",
    outages_counted_against_leases: "leases",
    leases_that_never_lapse: "nothing stuck",
    a_claim_ended_by_anyone: "one claim",
    index_entries_never_removed: "projections",
}


@pytest.mark.parametrize("plant", BUGS)
def test_the_checker_catches(plant, monkeypatch):
    plant(monkeypatch.setattr)
    verdicts = ((seed, verdict(seed)) for seed in range(200))
    caught = (each for each in verdicts if BUGS[plant] in {found.promise for found in each[1]})
    seed, violations = next(caught, (None, []))
    assert violations, "no history showed it"
    assert f"--first {seed} " in account(seed, violations)
    monkeypatch.undo()
    assert verdict(seed) == []


def test_the_checker_shares_no_code_with_warp():
    imported = set()
    for path in Path(checker.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    assert imported <= sys.stdlib_module_names
