"""Which night the report covers, what it says of each ticket, and how it ends."""

import pytest

from dispatcher.explain.outline import as_text
from dispatcher.explain.report import report
from dispatcher.explain.report_outline import outline
from dispatcher.git import trailers
from dispatcher.git.program import Git
from dispatcher.presenting import money
from dispatcher.run.landing.history import History as Keys
from events import requests
from events.attempts import Outcome, Size
from events.values import Caller
from projections.queries.epics import progress
from tests.behaviour.runs import imported, land, settle, supervised, task
from tests.explain.test_believable_report import morning
from tests.web.history import History

HOUR, ADA = 3_600_000, Caller("ada")


def worked(*spans):
    """Each is the hours before it begins, the hours that it takes, and perhaps its outcome."""
    history = History()
    for number, (idle, length, *lost) in enumerate(spans):
        id = history.send(requests.Add("T", id=f"t{number}"), after=round(idle * HOUR)).id
        claim = history.send(requests.Take(ADA, id, lease=100 * HOUR))
        if lost:
            history.now += length * HOUR
            history.ledger.lose_heartbeat(id, history.now)
        elif length is not None:
            ending = requests.Settle(ADA, id, claim.claim, Outcome.DONE, cost_usd=1)
            history.send(ending, after=round(length * HOUR))
    return history


@pytest.mark.parametrize(
    ("spans", "done"),
    [
        ([(0, 1), (6, 1), (5.9, 1)], ["t1", "t2"]),
        ([(0, 1), (1, 7)], ["t0", "t1"]),
        ([(0, 1), *[(4, 1)] * 6], ["t2", "t3", "t4", "t5", "t6"]),
        ([(0, 1), (12, None)], []),
        ([(0, 1), (0, 72, "lost")], ["t0"]),
    ],
)
def test_the_night_ends_at_a_gap_of_six_hours_or_after_a_day(spans, done):
    history = worked(*spans)
    found = report(history.state, None, history.now + HOUR)
    assert ([each.id for each in found.done], found.spent.cost_usd) == (done, len(done))


def test_a_short_report_of_a_huge_night_counts_it_all_and_says_what_it_did_not_read():
    history = worked(*[(0, 0.001)] * 5001)
    text = "\n".join(as_text(outline(report(history.state, None, history.now, 10), False)))
    assert "5,001 done" in text
    assert "Only the latest 1,000 attempts were read" in text


def test_evidence_is_a_sentence_and_the_doubtful_come_first(real_queue):
    imported(real_queue, *map(task, ["good", "refused", "gap", "bent", "held"]))
    settle(real_queue, supervised(real_queue, "good"), "released", cost_usd=0.25)
    facts = {"repairs": ("verify", "verify"), "profile": "large", "model": "opus", "cost_usd": 1}
    land(real_queue, "good", evidence="tested", size=Size(2, 30, 4), **facts)
    land(real_queue, "refused", evidence="untested", denied=("Bash(rm x)",))
    land(real_queue, "gap", evidence="no_code", size=Size(1, 0, 9, 9))
    why = {"evidence_line": "FAILED test_tax", "changed_tests": "Tax is now 21%"}
    land(real_queue, "bent", evidence="tests_changed", **why)
    held = {"question": "It needs approval: it adds a key.", "approval": "d1"}
    settle(real_queue, supervised(real_queue, "held"), "asked", **held)

    found, text = morning(real_queue)
    looks = [(each.id, each.kind) for each in found.look_first]
    assert looks == [("bent", "tests_changed"), ("gap", "tests_removed"), ("refused", "denied")]
    assert (
        "  good  good  good-commit  $1.00, and $0.25 on 1 earlier attempt\n"
        "    Tested: a test fails without this change, and passes with it.\n"
        "    2 files, +30 -4; 2 repairs (the check failed); by large (opus)\n"
    ) in text
    for shown in (found.look_first[0].text, real_queue.shell.run("show", "bent").stdout):
        assert all(words in shown for words in ["as they were before fail", *why.values()])
    [need] = found.needs_you
    assert (need.kind, need.text) == ("approval", held["question"])
    assert "warp diff held\n    warp approve held  or  warp reopen held --note WHY" in text


def test_an_epics_cost_has_its_subtasks(real_queue):
    imported(real_queue, task("e", epic=True), task("t", parent="e"), task("part", parent="t"))
    land(real_queue, "part", "t", cost_usd=2)
    epics = progress(real_queue.state, 0, 10).epics
    assert {each.id: each.cost_usd for each in epics} == {"e": 4, "t": 4}


def test_money_rounds_a_half_up():
    amounts = [0, 0.00001, 0.00125, 0.09999, 0.125, 1.005, 2.675, 1234.5]
    shown = ["$0.00", "$0.00", "$0.0013", "$0.10", "$0.13", "$1.01", "$2.68", "$1,234.50"]
    assert list(map(money, amounts)) == shown


def test_markdown_covers_what_is_not_merged_and_the_last_commands_merge_it(real_queue, tmp_path):
    queue, folder = real_queue, tmp_path / "project"
    folder.mkdir()
    git = Git(folder)
    git("init", "--initial-branch=main")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    git("commit", "--allow-empty", "-m", "Start")
    git("switch", "-c", "night")

    def commit(name, message):
        (folder / name).write_text(f"the work of {name}\n")
        git("add", name)
        git("commit", "-m", message)
        return git("rev-parse", "HEAD")

    def night_of(id):
        queue.advance(minutes=24 * 60)
        claim = supervised(queue, queue.add(id, title=f"Add {id}"))
        names = {trailers.TICKET: id, trailers.KEY: Keys(queue.name, id, claim.claim, []).key}
        ref = commit(id, trailers.message(f"Add {id}", "", names))
        settle(queue, claim, ref=ref, branch="night", cost_usd=1)

    def warp(*words):
        return queue.shell.run("report", *words, cwd=folder).stdout

    night_of("one")
    git("switch", "main")
    git("merge", "--squash", "night")
    git("commit", "-m", "The first night")
    git("switch", "night")
    night_of("two")
    commit("notes", "By hand")
    night_of("three")
    git("rebase", "main")

    described = warp("--markdown")
    assert "not yet in main: 2 tickets. The agents' work on them cost \\$2.00" in described
    assert f"`three` Add three `{git('rev-parse', 'night')[:8]}`" in described
    assert ("Add one" in described, "Add two" in described) == (False, True)
    assert described.endswith("By hand\n")

    shown = warp()
    assert ("Add two" in shown, "Add three" in shown) == (False, True)
    queue.shell.run("-c", shown.splitlines()[-1], program="/bin/sh", cwd=folder)
    assert git("rev-parse", "main") == git("rev-parse", "night")
    assert warp().endswith("All of night is in main already.\n")
    assert warp("--markdown") == "All the work on night is merged into main.\n"
