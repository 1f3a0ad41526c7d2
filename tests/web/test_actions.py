"""Acting from the dashboard in a real Chromium: with a double click, and from a stale page."""

import pytest
from playwright.sync_api import expect

from dispatcher.git.trees import digest_of
from dispatcher.run.landing.history import History
from events import requests
from events.values import Remark, RunStatus
from tests.behaviour.runs import end_revert, imported, land, settle, sight, supervised, task

expect.set_options(timeout=30_000)

# Answers to the page's reads arrive only after `release()`.
HOLD_READS = """() => {
  const [real, gate] = [fetch, Promise.withResolvers()];
  window.release = gate.resolve;
  window.fetch = (url, options) =>
    options.method ? real(url, options) : gate.promise.then(() => real(url));
  return new Promise((asked) => {
    const held = fetch;
    window.fetch = (url, options) => (url.includes("board") && asked(), held(url, options));
  });
}"""


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def card(page, ticket):
    return page.locator(f".need[data-ticket={ticket}]")


def asks(queue, ticket, question="Which port?"):
    settle(queue, supervised(queue, ticket), "asked", question=question)


def parks(queue, ticket):
    settle(queue, supervised(queue, ticket), "failed", reason="exit 1")


def awaits_approval(queue, ticket):
    digest = f"diff-{len(queue.records())}"
    settle(queue, supervised(queue, ticket), "asked", question="It adds a key.", approval=digest)


def goes_missing(queue, ticket):
    land(queue, ticket)
    sight(queue, ticket, "missing")


def is_edited(queue, ticket):
    remark = Remark("edited_while_claimed", f"Edited before event {len(queue.records())}.", ticket)
    queue.operator.send(requests.RemarkOnPlan("a.md", (remark,)))


# How a ticket comes to offer it, where its buttons are, and which to press.
ACTIONS = {
    "answer": (asks, ".need[data-ticket=t]", ["Answer"]),
    "send back": (awaits_approval, ".need[data-ticket=t]", ["Send back"]),
    "retry": (parks, ".need[data-ticket=t]", ["Retry"]),
    "close": (parks, ".need[data-ticket=t]", ["Close ticket", "Yes, close it"]),
    "redo": (goes_missing, ".need[data-ticket=t]", ["Do it again"]),
    "dismiss": (is_edited, ".need[data-ticket=t]", ["Dismiss"]),
    "reopen": (land, "#ticket-body", ["Reopen"]),
    "reject": (land, "#work", ["Reject and redo", "Yes, reject it"]),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_a_stale_page_changes_nothing_and_a_double_click_acts_once(action, real_queue, site, page):
    """On a second night, t offers the action between two tickets that offer the same."""
    queue, (bring_about, where, names) = real_queue, ACTIONS[action]
    queue.set(max_attempts=1)
    imported(queue, *map(task, ["old", "s", "t", "u"]))
    land(queue, "old")
    queue.advance(minutes=20 * 60)
    for ticket in "stu":
        bring_about(queue, ticket)
    page.goto(site + "#ticket=t" * where.startswith("#"))
    place = page.locator(where)
    *first, last = buttons = [button(place, name) for name in names]
    expect(buttons[0]).to_be_visible()
    for box in place.locator("textarea").all():
        box.fill("A note")

    page.evaluate(HOLD_READS)
    queue.operator.edit("t", status="open")
    bring_about(queue, "t")  # the same status, for another reason
    before = queue.records()
    for each in buttons:
        each.click()
    expect(page.locator(".notice.bad")).to_contain_text("t has changed since you read it")
    assert queue.records() == before

    page.evaluate("release()")
    queue.operator.edit("t", title="Read again")
    shown = page.locator("#ticket-title") if where.startswith("#") else place
    expect(shown).to_contain_text("Read again")
    before, sent = queue.records(), []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    for each in first:
        each.dblclick(delay=30)
    assert sent == []
    last.click()
    expect(page.locator(".notice.good")).to_be_visible()
    page.mouse.down(click_count=2)  # on whatever is there by now
    page.mouse.up(click_count=2)
    expect(button(page, "Pause")).to_be_enabled()
    assert len(sent) == 1
    events = [record.event for record in queue.records()[len(before) :]]
    assert {getattr(each, "ticket", None) for each in events} == {"t"}


def test_rejecting_is_offered_once_the_diff_can_no_longer_move_the_buttons(real_queue, site, page):
    imported(real_queue, task("t"))
    land(real_queue, "t")
    page.route("**/api/diff?*", lambda _: None)
    page.goto(site + "#ticket=t")
    work = page.locator("#work")
    expect(work).to_contain_text("Reading the diff…")
    assert work.get_by_role("button").count() == 0

    page.unroute_all(behavior="ignoreErrors")  # which lets the held request go on
    expect(button(work, "Reject and redo")).to_be_visible()


def test_a_typed_answer_is_kept_and_never_goes_to_a_later_question(real_queue, site, page):
    queue = real_queue
    imported(queue, task("t"), *(task(f"q{n}") for n in range(10)))
    asks(queue, "t")
    page.goto(site)
    box = card(page, "t").locator("textarea")
    box.fill("  ")
    button(page, "Answer").click()
    expect(page.locator(".notice.bad")).to_have_text("Type your answer first.")
    box.fill("8080")
    queue.operator.edit("t", status="open")
    asks(queue, "t", "Shall I drop the table?")
    expect(card(page, "t")).to_contain_text("drop the table")
    button(page, "Answer").click()
    expect(page.locator(".notice.bad")).to_contain_text("has changed")
    box.fill("No")
    for number in range(10):
        queue.advance(seconds=1)
        asks(queue, f"q{number}")
    expect(page.locator(".need")).to_have_count(11)
    expect(box).to_have_value("No")

    button(card(page, "t"), "Close ticket").click()
    expect(button(page, "Keep it")).to_be_enabled()
    box.press("Control+Enter")
    button(page, "Keep it").click()
    assert queue.show("t").status == "blocked"
    button(card(page, "t"), "Answer").click()
    expect(card(page, "t")).to_have_count(0)
    assert [note.text for note in queue.show("t").notes] == ["No"]


def test_a_double_click_on_pause_does_not_resume(real_queue, site, page):
    page.goto(site)
    button(page, "Pause").dblclick(delay=200)
    expect(button(page, "Resume")).to_be_enabled()
    assert real_queue.state.paused


def test_dependants_are_listed_before_they_are_rejected(real_queue, site, page):
    queue = real_queue
    imported(queue, task("t"), task("u", after=("t",)), task("v", after=("u",)))
    land(queue, "t", "u")
    page.goto(f"{site}#ticket=t")
    work = page.locator("#work")
    work.locator("textarea").fill("Too slow")
    button(work, "Reject and close").click()
    button(work, "Yes, reject it").click()
    expect(work).to_contain_text("Landed tickets wait for t: u.")
    land(queue, "v")
    button(work, "Reject them all").click()
    expect(work).to_contain_text("Landed tickets wait for t: v, u.")
    assert queue.show("t").landed.rejection is None
    button(work, "Reject them all").click()
    expect(work).to_contain_text("none is going on night")
    expect(card(page, "t")).to_contain_text("warp reject t")
    rejections = [queue.show(id).landed.rejection for id in "tuv"]
    assert [each.close for each in rejections] == [True, False, False]
    assert rejections[0].note == "Too slow"

    queue.operator.send(requests.Announce(RunStatus("run", 0, branch="night")))
    expect(work).to_contain_text("The run that is going will revert it")
    end_revert(queue, "t")
    expect(work).to_contain_text("was rejected, and undone by undo")
    expect(work.get_by_role("button")).to_have_count(0)


def test_a_diff_is_masked_text_and_a_large_one_is_cut(real_queue, commit, site, page, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "dummy-1234-5678")
    markup = "<img src=x onerror=alert(1)>"
    imported(real_queue, task("small"), task("large"), task("elsewhere"))
    files = {
        "<b>.py": f"{markup} dummy-1234-5678\n\x1b[31mdiff --git a/x b/x\n".encode(),
        "logo": b"\0\1",
    }
    land(real_queue, "small", ref=commit(files))
    land(real_queue, "large", ref=commit({"data": b"a long line of data\n" * 100_000}))
    land(real_queue, "elsewhere", ref="0" * 40)
    page.goto(f"{site}#ticket=small")
    expect(page.locator("#diff summary")).to_have_text(["<b>.py", "logo"])
    expect(page.locator("#diff .added")).to_have_text(f"+{markup} *** +\\x1b[31mdiff --git a/x b/x")
    expect(page.locator("#diff")).to_contain_text("Binary files")
    page.goto(f"{site}#ticket=large")
    expect(page.locator("#work")).to_contain_text("1 file, +100,000 -0")
    expect(page.locator("#work-actions")).to_contain_text("For all of it: warp diff large")
    page.goto(f"{site}#ticket=elsewhere")
    expect(page.locator("#work")).to_contain_text("This repository does not have the commit")
    expect(page.locator("#diff")).to_be_empty()


def test_only_the_diff_that_is_shown_is_approved(real_queue, commit, site, page):
    queue, git = real_queue, commit.git

    def hold_back(claim, text):
        ref = History(queue.name, "t", first.claim, []).ref_for(claim.claim)
        git("update-ref", ref, commit({"key": text}, "Work\n\nWarp-Ticket: t"))
        return {"kept": ref, "approval": digest_of(git, ref), "branch": "night"}

    first = supervised(queue, queue.add("t"))
    held = hold_back(first, b"the first\n")
    settle(queue, first, "asked", question="It needs approval: it adds a key.", **held)
    page.goto(site)
    card(page, "t").get_by_role("link", name="Read its diff").click()
    expect(page.locator("#diff")).to_contain_text("+the first")
    shown = git("rev-parse", held["kept"])
    hold_back(first, b"changed by hand\n")
    button(page, "Approve this diff").click()
    expect(page.locator(".notice.bad")).to_contain_text("has changed")
    assert not queue.show("t").approved

    git("update-ref", held["kept"], shown)
    button(page, "Approve this diff").dblclick(delay=100)
    expect(page.locator("#work")).to_contain_text("type this in your checkout: warp approve t")
    assert page.locator(".notice.bad").count() == 0
    assert queue.show("t").approved == held["approval"]
