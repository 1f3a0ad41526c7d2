import random

import pytest
from markdown_it import MarkdownIt

from dispatcher.explain.stats import stats
from dispatcher.rules.ledger import Ledger
from events import requests
from events.values import Caller, SourceTicket
from projections.queries.attempts import numbers_between, spent_in, totals
from projections.queries.holds import Holds


def counted(queue):
    return queue.operator.read(lambda stored, seen: stats(stored, None, seen.now))


def test_tokens_on_warm_starts_are_set_against_cold_ones_with_sample_sizes(real_queue):
    real_queue.epic("e", ["r0", "r1", "r2", "r3", "r4"])
    real_queue.add("chore")
    real_queue.client("cy").hand_back(real_queue.claim("r4", by="cy"))
    real_queue.ship("r0", by="ada", tokens_used=1000)
    real_queue.advance(minutes=2)
    real_queue.ship("r1", by="ada", tokens_used=600)
    real_queue.ship("r2", by="ada", tokens_used=800)
    real_queue.ship("r3", by="ada")
    real_queue.ship("chore", by="bob", tokens_used=5)

    found = real_queue.shell.json("stats")
    assert (found["warm_starts"], found["cold_starts"], found["without_parent"]) == (3, 1, 1)
    assert found["tokens"] == {
        "warm": {"samples": 2, "mean": 700, "median": 700},
        "cold": {"samples": 1, "mean": 1000, "median": 1000},
        "saving": 0.3,
        "interval": None,
        "saved": 0.2,
    }
    assert (
        "1,000 raw tokens cold (of 1). Too few tickets to tell."
        in real_queue.shell.run("stats").stdout
    )
    recent = real_queue.shell.json("stats", "--since", "1m")
    assert (recent["cold_starts"], recent["tokens"]["saving"]) == (0, None)


def test_with_no_token_counts_it_says_so_and_gives_no_figure(real_queue):
    assert counted(real_queue).claims == 0
    real_queue.epic("e", ["r0", "r1"])
    real_queue.ship("r0", by="ada")
    real_queue.ship("r1", by="ada")
    shown = real_queue.shell.run("stats").stdout
    assert "None reported what it cost" in shown
    assert "Cost a ticket" not in shown


def ship_epics(queue, cold, warm, count=4):
    for epic in range(count):
        queue.epic(f"e{epic}", [f"a{epic}", f"b{epic}"])
        queue.ship(f"a{epic}", by="ada", **cold(epic))
        queue.ship(f"b{epic}", by="ada", **warm(epic))


@pytest.mark.parametrize("unit", ["cost_usd", "usage"])
def test_a_warm_start_with_fewer_raw_tokens_can_still_cost_more(real_queue, unit):
    def report(cost, usage):
        figures = {"cost_usd": cost, "usage": usage}
        return lambda n: {"tokens_used": sum(usage.values()) + n, unit: figures[unit]}

    ship_epics(real_queue, report(1.0, {"cache_read": 1000}), report(1.25, {"cache_write": 100}))
    shown = real_queue.shell.run("stats").stdout
    assert "That is 25% more" in shown
    assert "raw token" not in shown


def test_it_says_when_the_samples_cannot_tell(real_queue):
    ship_epics(real_queue, lambda n: {"cost_usd": 1.0 + n}, lambda n: {"cost_usd": 3.8 - n})
    low, high = real_queue.shell.json("stats")["cost_usd"]["interval"]
    assert low < 0 < high
    assert (
        "$2.30 warm (of 4), $2.50 cold (of 4). Cannot tell" in real_queue.shell.run("stats").stdout
    )


def test_stored_sums_equal_the_attempts_own_for_any_stretch_of_time():
    ledger, chance, ada = Ledger(), random.Random(0), Caller("ada")
    ledger.submit(requests.Import(tuple(SourceTicket(f"t{n}", "T") for n in range(3100))), 0)
    for now in range(1, 3101):
        claim = ledger.submit(requests.Next(ada), now)
        ledger.submit(requests.Complete(ada, claim.id, tokens_used=now), now)
    edges = [1, 999, 1000, 1001, 2000, 2001, 3000, 3100]
    for since in edges + chance.sample(range(1, 3101), 5):
        for until in edges:
            found = totals(ledger.state, numbers_between(ledger.state, since, until))
            assert spent_in(found).tokens_used == sum(range(since, until + 1))


def test_each_hold_has_one_outcome(real_queue):
    real_queue.epic("e", [f"r{n}" for n in range(9)])
    real_queue.ship("r0", by="ada")
    real_queue.client("ada").ready()  # the same hold, seen
    real_queue.ship("r1", by="ada")  # taken
    real_queue.advance(seconds=31)  # r2 lapses
    real_queue.ship("r2", by="ada")
    real_queue.ship("r8", by="ada")  # r3 is passed over, and then held again
    real_queue.operator.edit("r3", status="blocked")
    real_queue.ship("r4", by="ada")
    expected = Holds(given=5, taken=1, lapsed=1, passed_over=1, dropped=1, open=1)
    assert counted(real_queue).holds == expected


def test_the_morning_report_has_what_was_done_and_what_needs_someone(real_queue):
    real_queue.set(max_attempts=2, retry_after=0)
    for ticket in ("old", "good", "bad", "stuck", "freed"):
        real_queue.add(ticket)
    real_queue.ship("old", by="ada")
    slow = real_queue.claim("good", by="night/a", lease=10**6)
    real_queue.advance(minutes=25 * 60)
    real_queue.client("a").complete(slow, note="See lex.py", ref="work/good", log_file="good.log")
    bad = real_queue.claim("bad", by="night/b")
    real_queue.client("night/b").release(bad, failed=True, reason="exit 1", log_file="bad.log")
    real_queue.claim("bad", by="night/c", lease=60)
    real_queue.advance(minutes=2)
    for ticket, status in (("stuck", "blocked"), ("freed", "blocked"), ("freed", "open")):
        real_queue.operator.edit(ticket, status=status, reason="needs a key")

    found = real_queue.shell.json("report")

    def section(name, *fields):
        return [tuple(entry[field] for field in ("id", *fields)) for entry in found[name]]

    assert section("done", "agent", "note", "ref", "log_file") == [
        ("good", "night/a", "See lex.py", "work/good", "good.log")
    ]
    assert section("failed", "agent", "reason") == [
        ("bad", "night/b", "exit 1"),
        ("bad", "night/c", "heartbeat lost"),
    ]
    assert section("parked", "log_file") == [("bad", "bad.log")]
    assert section("blocked", "title", "reason") == [("stuck", "Ticket stuck", "needs a key")]
    assert len(real_queue.shell.json("report", "--since", "2d")["done"]) == 2


def test_a_long_night_fits_one_screen_and_a_quiet_day_points_further_back(real_queue):
    for number in range(40):
        real_queue.ship(real_queue.add(f"t{number}"), by="ada")
    screen = real_queue.shell.run("report").stdout
    assert len(screen.splitlines()) < 40
    assert "30 of 40; see --all" in screen
    assert real_queue.shell.run("report", "--all").stdout.count("Ticket t") == 40
    real_queue.advance(minutes=48 * 60)
    assert ": 40 done" in real_queue.shell.run("report").stdout
    assert "Look further back" in real_queue.shell.run("report", "--since", "1d").stdout


def test_a_reopened_ticket_is_not_under_done_and_every_attempt_is_paid_for(real_queue):
    real_queue.add("t")
    real_queue.ship("t", by="ada", tokens_used=10, cost_usd=0.5)
    real_queue.operator.edit("t", status="open")
    real_queue.client("ada").release(real_queue.next("ada"), failed=True, tokens_used=5, cost_usd=1)
    found = real_queue.shell.json("report")
    assert (found["done"], found["spent"]) == ([], {"tokens_used": 15, "cost_usd": 1.5})


def test_it_opens_with_what_needs_a_person_and_the_command_for_each(real_queue):
    real_queue.set(max_attempts=1)
    real_queue.add("-rf")
    real_queue.add("bad")
    real_queue.epic("later", ["l1", "l2"])
    real_queue.operator.edit("later", after="bad")
    real_queue.add("last", after="later")
    old = [
        SourceTicket("old", "Old", epic=True),
        SourceTicket("o", "O", parent="old", status="done"),
    ]
    real_queue.operator.send(requests.Import((*old, SourceTicket("new", "New", after=("old",)))))
    ada = real_queue.client("ada")
    ada.ask(real_queue.claim("-rf", by="ada"), "Which port?")
    ada.release(
        real_queue.claim("bad", by="ada"), failed=True, reason="exit 1", output="FAILED x\n"
    )

    needs = real_queue.shell.json("report")["needs_you"]
    assert [(each["kind"], each["id"], each["waiting"]) for each in needs] == [
        ("parked", "bad", 3),
        ("close", "old", 1),
        ("question", "-rf", 0),
    ]
    assert "| FAILED x" in real_queue.shell.run("report").stdout
    for need in needs:
        real_queue.shell.run("-c", need["command"], program="/bin/sh")
    assert set(real_queue.ready()) == {"bad", "new", "-rf"}
    assert real_queue.claim("-rf", by="bob").notes[0].text == "ANSWER"


def test_in_markdown_ticket_text_stays_text(real_queue):
    title = "# [a](b) <img src=x> *b* _c_ `d` ![e](f) &amp; @all #12 https://x.test \\ | ~~g~~"
    real_queue.set(max_attempts=1)
    for ticket in ("`t`", "u"):
        real_queue.add(ticket, title=title)
    real_queue.ship("`t`", by="ada", note="1. first")
    output = "```\n<script>\n# no"
    real_queue.client("ada").release(
        real_queue.next("ada"), failed=True, reason="<b>", output=output
    )

    tokens = (
        MarkdownIt("commonmark")
        .enable(["strikethrough", "table"])
        .parse(real_queue.shell.run("report", "--markdown").stdout)
    )
    spans = [token.children for token in tokens if token.type == "inline"]
    assert {span.type for line in spans for span in line} == {"text", "code_inline"}
    lines = ["".join(span.content for span in line) for line in spans]
    assert {f"`t` {title}", f"u {title}", "1. first"} <= set(lines)
    assert {"@all", "#12"} <= {s.content for line in spans for s in line if s.type == "code_inline"}
    assert [token.content for token in tokens if token.type == "fence"] == [output + "\n"]
