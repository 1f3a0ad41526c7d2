"""What is being read on the dashboard stays put while the night goes on."""

import re

from playwright.sync_api import expect

from dispatcher.run.workspace import Workspace
from events import requests
from events.attempts import NewTicket, Repair
from events.values import RunStatus
from tests.behaviour.runs import RUN, imported, land, settle, supervised, task
from tests.web.test_page import bar

expect.set_options(timeout=30_000)


def test_the_timeline_keeps_up_with_a_bar_selected_and_says_what_it_hides(real_queue, site, page):
    ids = [f"t{number}" for number in range(230)]
    imported(real_queue, *map(task, ids))
    land(real_queue, "t0")
    real_queue.advance(seconds=5)
    page.goto(site)
    bar(page, "t0").click()
    expect(page.locator("#attempt")).to_contain_text("t0-commit")
    land(real_queue, *ids[1:-1])
    expect(page.locator("#done strong")).to_have_text("229")
    supervised(real_queue, ids[-1])
    expect(bar(page, ids[-1])).to_have_count(1)
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#covers")).to_contain_text(re.compile(r"\d+ earlier attempts not shown"))
    page.get_by_role("link", name="Show the whole night").click()
    expect(page.locator(".bar")).to_have_count(230)


def test_an_open_attempt_is_replaced_neither_by_its_retry_nor_in_a_replay(real_queue, site, page):
    queue = real_queue
    queue.set(max_attempts=1)
    imported(queue, task("t"))
    settle(queue, supervised(queue, "t"), "failed", reason="The first cause")
    early = len(queue.records())
    page.goto(site)
    page.locator(".need a").first.click()
    expect(page).to_have_url(re.compile("claim="))
    queue.operator.edit("t", status="open")
    queue.advance(minutes=1)
    settle(queue, supervised(queue, "t"), "failed", reason="The second cause")
    expect(page.get_by_role("button", name="2. failed")).to_be_visible()
    expect(page.locator("#attempt")).to_contain_text("The first cause")

    page.goto(f"{site}#at={early}")
    bar(page, "t").last.click()
    expect(page.locator("#attempt")).to_contain_text("That attempt had not begun yet")
    page.locator("#attempt").get_by_role("link", name="See it now").click()
    expect(page.locator("#attempt")).to_contain_text("The second cause")


def test_a_log_marks_what_failed_and_keeps_a_selection(real_queue, site, page):
    queue = real_queue
    workspace = Workspace(queue.operator.session.link.server, queue.name)
    workspace.create()
    (log := workspace.logs / "t.log").write_text("start\nFAILED test_tax\nend\n")
    claim = supervised(queue, queue.add("t"))
    for count, name in enumerate(["tax", "sum"], 1):
        repair = Repair("verify", f"collected\nFAILED test_{name}\n1 failed")
        fields = {"repair": repair, "repairs": ("verify",) * count, "log_file": str(log)}
        queue.operator.send(requests.AddToReport(RUN, "t", claim.claim, **fields))
    page.goto(f"{site}#ticket=t")
    expect(page.locator("#attempt [data-key=Repairs] dd")).to_have_text(
        "1. The check failed: FAILED test_tax 2. The check failed: FAILED test_sum"
    )
    expect(page.locator("#log mark")).to_have_text("FAILED test_tax")
    page.locator("#log mark").select_text()
    log.write_text("a later line\n" * 9000)
    expect(page.locator("#log-links")).to_contain_text("This is its end")
    assert page.evaluate("getSelection().toString()").strip() == "FAILED test_tax"
    page.evaluate("getSelection().empty()")
    expect(page.locator("#log")).to_contain_text("a later line")


def test_follow_ups_failed_hooks_unpriced_tokens_and_many_epics_are_shown(real_queue, site, page):
    queue = real_queue
    imported(queue, *(task(f"e{n}", epic=True) for n in range(14)))
    imported(queue, *(task(f"t{n}", parent=f"e{n}") for n in range(14)))
    land(queue, *(f"t{n}" for n in range(13)))
    idea = NewTicket("Cache it", "The total is worked out twice.")
    land(queue, "t13", on_done="--on-done exited with 7.", follow_ups=(idea,))
    spent = {"cost_usd": 0.1, "tokens_used": 900, "unpriced_tokens": 700}
    queue.operator.send(requests.Announce(RunStatus("run", 0, max_cost=1, **spent)))
    page.goto(site)
    expect(page.locator(".need")).to_contain_text(idea.body)
    expect(page.locator("#remarks")).to_contain_text("t13 --on-done exited with 7.")
    expect(page.locator("#cost")).to_contain_text("700 tokens with no known price")
    assert page.locator("#cost .meter").count() == 0
    expect(page.locator(".bar")).to_have_count(14)
    colours = "all => all.map(bar => getComputedStyle(bar).borderTopColor)"
    assert len(set(page.eval_on_selector_all(".bar", colours))) == 14
