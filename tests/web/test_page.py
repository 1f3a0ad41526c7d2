"""The dashboard in a real, headless Chromium."""

import re
import signal
import tempfile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from dispatcher import Client
from dispatcher.embedded.folder import Folder
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.web.serving import serving
from events import requests
from events.attempts import Outcome
from events.times import as_datetime
from events.values import RunStatus
from tests.behaviour.runs import land, sight
from tests.harness import LiveQueue, RedisServer, Shell
from tests.web.asking import api

expect.set_options(timeout=30_000)

MARKUP = "<img src=x onerror=alert(1)><b>&amp;</b></script>"
DRAWN = """bars => bars.map(bar => {
  const [box, track] = [bar.getBoundingClientRect(), bar.parentNode.getBoundingClientRect()];
  return {
    claim: Number(bar.dataset.key), ticket: bar.dataset.ticket,
    lane: bar.closest(".lane").firstChild.textContent,
    hatched: getComputedStyle(bar).backgroundImage !== "none",
    colour: getComputedStyle(bar).borderTopColor,
    mark: bar.querySelector(".mark")?.classList[1] ?? null,
    from: (box.left - track.left) / track.width, to: (box.right - track.left) / track.width,
  };
})"""


def bar(page, ticket):
    return page.locator(f".bar[data-ticket='{ticket}']")


def right_edge(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"]


ASKS_ONCE = """
if ! grep -q '"text":"Use Postgres"'; then
  echo '{"question": "Which database?", "cost_usd": 0.5}' > "$WARP_RESULT"; exit
fi
echo "Setting up Postgres"; until [ -e go ]; do sleep 0.05; done; echo "Schema written"
echo '{"cost_usd": 1.25}' > "$WARP_RESULT"
"""


def test_a_question_is_answered_and_the_ticket_runs_again(real_queue, site, page, tmp_path):
    real_queue.epic("store", children=["db"])
    real_queue.add("app", parent="store", after=["db"], labels=["later"])
    words = ["run", "--without-label", "later", "--max-cost", 10, "--", "sh", "-c", ASKS_ONCE]
    with real_queue.shell.start(*words, cwd=tmp_path) as run:
        try:
            page.goto(site)
            need = page.locator(".need")
            expect(need).to_contain_text("Which database?")
            expect(need).to_contain_text("Holds up 1 ticket")
            expect(page.locator(".epic [data-key=app]")).to_contain_text("waits for db")
            expect(page).to_have_title(re.compile(r"^\(1\)"))
            need.get_by_label("Your answer").fill("Use Postgres")
            need.get_by_role("button", name="Answer").click()
            expect(page.locator("#needed")).to_contain_text("Nothing")

            page.locator(".bar.working").click()
            expect(page.locator("#log")).to_contain_text("Setting up Postgres")
            expect(page.locator("#attempt")).to_contain_text("command")
            (tmp_path / "go").touch()
            expect(page.locator("#log")).to_contain_text("Schema written")
            expect(page.locator(".bar.done")).to_contain_text("$1.25")
            expect(page.locator(".epic [data-key=app]")).to_contain_text("ready")
            expect(page.locator("#cost strong")).to_have_text("$1.75")
            expect(page.locator("#cost")).to_contain_text("of its $10.00")
        finally:
            (tmp_path / "go").touch()
            run.terminate()
        run.communicate()
    assert [each.outcome for each in real_queue.show("db").attempts] == ["asked", "done"]


def test_a_failure_is_read_and_an_operator_retries_closes_and_pauses(night, site, page):
    now = night.operator.read(lambda _, seen: seen.now)
    wait = {"waiting_for": "a usage limit", "waiting_until": now + 2 * 3_600_000}
    night.operator.send(requests.Announce(RunStatus("run", now, **wait)))
    page.goto(site)
    expect(page.locator("#cost")).to_contain_text(re.compile(r"a usage limit until .* \(2.0 h\)"))
    failed, lost = (page.locator(f".need[data-ticket={id}]") for id in ("u2", "u3"))
    expect(failed.locator("pre")).to_contain_text("assert 41 == 42")
    failed.get_by_role("link", name="u2").click()
    expect(page.locator("#attempt .output")).to_contain_text("collected 3 items")

    page.locator("#ticket textarea").fill("Round up")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#ticket .note")).to_contain_text("Round up")
    expect(failed).to_have_count(0)
    lost.get_by_role("button", name="Close ticket").click()
    assert night.show("u3").status == "parked"
    lost.get_by_role("button", name="Yes, close it").click()
    expect(page.locator("#needs-section")).to_be_hidden()
    assert (night.show("u2").status, night.show("u3").status) == ("open", "closed")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#notices")).to_contain_text("The queue is paused")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#notices")).not_to_contain_text("The queue is paused")


def test_it_says_when_an_answered_ticket_has_no_run_to_work_it(real_queue, site, page):
    real_queue.add("db")
    real_queue.client("ada").ask(real_queue.claim("db", "ada"), "Which database?")
    now = real_queue.operator.read(lambda _, seen: seen.now)
    real_queue.operator.send(requests.Announce(RunStatus("run", now, ended_at=now)))
    page.goto(site)
    notices = page.locator("#notices")
    expect(page.locator(".need")).to_be_visible()
    expect(notices).to_be_empty()
    page.get_by_label("Your answer").fill("Postgres")
    page.get_by_role("button", name="Answer").click()
    expect(notices).to_contain_text("no run going: 1 ticket")
    real_queue.operator.send(requests.Announce(RunStatus("run", now + 1)))
    expect(notices).not_to_contain_text("no run going")


def test_the_timeline_matches_the_attempts_and_its_key_explains_it(night, site, page):
    night.client("cy").complete("u1")
    attempts = [each for ticket in night.operator.tickets() for each in ticket.attempts]
    attempts.sort(key=lambda each: each.first_event)
    start = attempts[0].started_at
    length = max(each.ended_at for each in attempts) - start

    page.goto(site)
    expect(page.locator(".bar")).to_have_count(len(attempts))
    drawn = sorted(page.eval_on_selector_all(".bar", DRAWN), key=lambda bar: bar["claim"])
    colours = set()
    for shown, attempt in zip(drawn, attempts, strict=True):
        assert (shown["claim"], shown["ticket"]) == (attempt.first_event, attempt.ticket)
        assert (shown["lane"], shown["hatched"]) == (attempt.holder, not attempt.warm)
        assert shown["mark"] == (None if attempt.outcome == "done" else attempt.outcome)
        assert shown["from"] == pytest.approx((attempt.started_at - start) / length, abs=0.005)
        assert shown["to"] == pytest.approx((attempt.ended_at - start) / length, abs=0.005)
        colours.add((attempt.parent_id, shown["colour"]))
    assert len(colours) == len({colour for _, colour in colours}) == 2
    expect(bar(page, "a2")).to_contain_text("$0.50 · fork")
    expect(page.locator("#warm-share strong")).to_have_text("29%")

    explained = page.eval_on_selector_all("#key .mark", "all => all.map(m => m.classList[1])")
    assert {*explained, "done"} == set(Outcome)
    expect(page.locator("#key li:has(.swatch)")).to_contain_text(
        ["just finished", "cold", "no epic"]
    )

    # One clock, the reader's, beside a sentence and within it.
    granted = next(r for r in reversed(night.records()) if hasattr(r.event, "expires_at"))
    at, until = (
        f"{as_datetime(time).astimezone(ZoneInfo('Pacific/Chatham')):%T}"
        for time in (granted.at, granted.event.expires_at)
    )
    expect(page.locator(f"#latest [data-key='{granted.seq}']")).to_have_text(
        re.compile(f"^{at}.* until .*{until}")
    )


def test_why_not_is_asked_with_the_mouse_or_the_keyboard(night, site, page):
    page.goto(site)
    expect(bar(page, "a1")).to_be_visible()
    page.get_by_label("Later").focus()
    for key in ("Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#ticket")).to_be_focused()
    expect(page.locator(".claim")).to_contain_text("ada/sub-2 got it because it was warm in api")
    page.keyboard.press("Escape")
    expect(bar(page, "a2")).to_be_focused()
    page.keyboard.press("Enter")
    page.locator("#rival").get_by_role("button", name="bob").click()
    expect(page.locator("#miss")).to_contain_text("bob was kept from it: a2 was held for ada")

    bar(page, "u1").first.click()
    expect(page.locator(".claim")).to_contain_text("bob got it because")
    expect(page.locator("#miss")).to_contain_text("This claim went to bob")
    page.get_by_role("button", name="2. under way").click()
    expect(page.locator(".claim")).to_contain_text("cy got it because")

    page.get_by_label("As seen by").fill("adda")
    page.keyboard.press("Enter")
    expect(page.locator("#stranger")).to_contain_text("Nobody called adda")
    page.get_by_label("As seen by").fill("sub-1")
    page.keyboard.press("Enter")
    expect(page.locator("#ready .tag", has_text="warm")).to_have_count(2)
    expect(page.locator("#stranger")).to_be_hidden()


def test_what_is_open_typed_focused_or_pointed_at_survives_updates(night, site, page):
    night.set(hold=600_000)
    night.operator.edit("a4", body="A long story")
    night.advance(seconds=31)
    night.client("ada/sub-4").ready()
    page.goto(f"{site}#ticket=a4")
    expect(page.locator("#ticket")).to_contain_text("held for ada")
    page.locator("#ticket summary").click()
    draft = page.locator(".need[data-ticket=u2] textarea")
    draft.fill("Half a thou")
    row = page.locator("#ready [data-key=a5] a")
    row.focus()
    event = page.locator("#latest a").first
    event.hover()
    expect(page.locator("#latest-count")).to_contain_text("held still")
    target, top = event.get_attribute("href"), event.bounding_box()["y"]

    night.client("dee").ask(night.claim(night.operator.add("New", parent="ui"), "dee"), "Well?")
    night.operator.edit("a4", title="Renamed")
    night.add("first", priority=0)
    expect(page.locator("#ticket-title")).to_have_text("Renamed")
    expect(page.locator("#needs")).to_contain_text("Well?")
    expect(page.locator("#ready a").first).to_have_text("first")
    expect(page.get_by_text("A long story")).to_be_visible()
    expect(draft).to_have_value("Half a thou")
    expect(row).to_be_focused()
    assert event.get_attribute("href") == target
    assert event.bounding_box()["y"] == pytest.approx(top, abs=2)

    night.advance(seconds=601)  # a hold lapses with no event
    expect(page.locator("#holds")).to_have_text("No ticket is held.")
    expect(page.locator("body")).not_to_contain_text(re.compile("held for ada(?! for)"))


def test_it_says_when_it_is_behind_and_recovers_from_a_slow_answer(night, site, page):
    page.clock.install()
    page.goto(site)
    expect(page.locator("#pulse")).to_have_text("Live")
    with page.expect_request("**/api/board?*"):
        page.route("**/api/board?*", lambda route: None)  # held until it is unrouted
    page.clock.fast_forward(15_000)
    expect(page.locator("#pulse")).to_contain_text("Behind by")

    night.client("cy").complete("u1")
    page.unroute_all()
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator(".bar.working")).to_have_count(0)
    night.add("after")
    expect(page.locator("#ready [data-key=after]")).to_be_visible()


def test_the_slider_replays_lists_and_tickets_and_looking_changes_nothing(night, site, page):
    before = night.records()
    page.goto(site)
    expect(bar(page, "a1")).to_be_visible()
    page.get_by_label("Replay").fill("20")
    first_ready = ["u2", "u1", "u3", "a2", "a3", "a4", "a5"]
    expect(page.locator("#ready a")).to_have_text(first_ready)
    bar(page, "a1").click()
    expect(page.locator("#ticket .notice")).to_contain_text("As it stood at")
    expect(page.locator("#ticket .tag").first).to_have_text("claimed")

    page.reload()
    expect(page.locator("#pulse")).to_have_text("Replay")
    expect(page.locator("#ready a")).to_have_text(first_ready)
    page.get_by_label("One event on").click()
    expect(page.locator("#latest li").first).to_contain_text("completed a1")
    expect(page.locator("#ticket .tag").first).to_have_text("done")

    page.goto(f"{site}#at=99999")
    expect(page.locator("#notices")).to_contain_text("There is no event 99999")
    expect(page.locator("#pulse")).to_have_text("Bad link")
    page.get_by_role("link", name="Go to the present").click()
    expect(page.locator("#parked a")).to_have_text(["u3", "u2"])

    page.get_by_label("Zoom out").click()
    expect(page.locator("#now")).to_be_visible()
    live, line = page.locator(".bar.working"), page.locator("#now")
    assert right_edge(live) == pytest.approx(right_edge(line), abs=4)
    assert right_edge(line) < right_edge(page.locator("#lanes")) - 100
    assert night.records() == before


def test_a_link_to_an_old_claim_shows_its_bar_and_a_long_span_has_blocks(long_site, page):
    claim = api(long_site, "ticket?ticket=t300")["chosen"]
    page.set_viewport_size({"width": 1280, "height": 600})
    for link, ticket in [(f"ticket=t300&claim={claim}", "t300"), ("ticket=t9&since=1h", "t9")]:
        page.goto("about:blank")
        page.goto(f"{long_site}#{link}")
        expect(bar(page, ticket)).to_be_in_viewport()
        assert right_edge(bar(page, ticket)) < page.locator("#ticket").bounding_box()["x"]
    page.keyboard.press("Escape")
    page.get_by_role("button", name="All", exact=True).click()
    page.locator(".block").first.click()
    expect(bar(page, "t0")).to_be_visible()


def test_an_id_that_only_repeats_its_title_leaves_the_row_to_the_title(real_queue, site, page):
    real_queue.epic("cart")
    real_queue.add("work-out-tax", title="Work out tax, once", parent="cart")
    real_queue.add("cart-2", title="Add items", parent="cart")
    page.goto(site)
    for rows in (".epic", "#ready"):
        expect(page.locator(f"{rows} [data-key=work-out-tax] a")).to_have_text("Work out tax, once")
        expect(page.locator(f"{rows} [data-key=cart-2]")).to_contain_text("cart-2Add items")


def test_markup_is_shown_as_typed(real_queue, site, page):
    queue, name = real_queue, "<i>ada&co"
    queue.add("<u>e", title=MARKUP, epic=True)
    for id in ("<s>#1", "__proto__"):
        queue.add(id, title=MARKUP, parent="<u>e", body=MARKUP, labels=["<em>"])
    queue.client(name).ask(queue.claim("<s>#1", name), MARKUP, note=MARKUP, output=MARKUP)
    page.goto(site)
    for shown in ("#ready .grow", "#epic-key", ".epic h3 a", ".need .cause"):
        expect(page.locator(shown)).to_have_text(MARKUP)
    expect(page.locator(".lane > span")).to_have_text(name)
    page.locator(".bar").click()
    for shown in ("#ticket-title", "#ticket details pre", "#ticket .output"):
        expect(page.locator(shown)).to_have_text(MARKUP)
    assert page.locator(":is(main, aside) :is(img, s, u, em, script)").count() == 0


CUT_SHORT = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"


def test_long_names_are_told_apart_and_it_fits_a_phone_in_the_dark(night, site, page):
    night.add("x" * 250, title="y" * 1000)
    night.client("z" * 250).ask(night.claim("x" * 250, by="z" * 250), "w" * 1000, output="v " * 200)
    for number in range(6):
        night.epic(f"e{number}", children=[f"t{number}"])
        night.ship(f"t{number}", by=f"build-server-01-run-{number}")
    page.goto(site)
    names = ".lane > span, .chips button, .who"
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 700})
        expect(page.locator(names).filter(has_text="build-server-01-run-5")).to_have_count(2)
        assert page.eval_on_selector_all(names, CUT_SHORT) == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width
    page.locator(".need a").first.click()
    expect(page.locator(".claim")).to_be_visible()
    assert page.eval_on_selector_all("#ticket, pre", CUT_SHORT) == 0
    page.locator("#rival").scroll_into_view_if_needed()
    expect(page.get_by_label("Close the panel")).to_be_in_viewport(ratio=1)
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 22)")


def test_it_says_when_the_queue_is_empty_and_when_redis_is_away(page):
    page.set_viewport_size({"width": 800, "height": 400})
    with (
        RedisServer("--appendfsync", "always") as redis,
        Client(redis.url, timeout=0.2) as client,
        serving([client]) as site,
    ):
        page.goto(site.url)
        notices = page.locator("#notices")
        expect(notices).to_contain_text("This queue is empty")
        expect(notices).to_contain_text("No projector is running")
        page.locator("#latest").scroll_into_view_if_needed()
        redis.kill()
        expect(notices.get_by_text("Redis at")).to_be_in_viewport(ratio=1)
        expect(page.locator("#pulse")).to_have_text("Away")
        redis.start()
        with LiveQueue(redis.url, "default") as queue:
            queue.add("t")
            expect(page.locator("#ready a")).to_have_text("t")
            expect(notices).to_be_empty()


def test_the_demo_outlives_its_stores_idle_limit(page, tmp_path):
    (tmp_path / "b.csv").write_text("id,title,parent\ne,Epic,\na,A,e\n")
    with tempfile.TemporaryDirectory() as scratch:
        shell = Shell({"BROWSER": "true", "TMPDIR": scratch}, tmp_path)
        with shell.start("demo", "b.csv", "--web", "--agents", 1) as demo:
            try:
                site = next(line for line in demo.stdout if "until Ctrl-C" in line).split()[4]
                [store] = Path(scratch).glob("*/store")
                EmbeddedServer(Folder(store)).stop()  # as it does when nobody has looked for long
                page.goto(site)
                page.get_by_role("button", name="cold").click()
                expect(page.locator("#as-of")).to_contain_text("policy cold")
                expect(page.locator(".bar.done")).to_have_count(1)
                expect(page.locator("#pulse")).to_have_text("Live")
                expect(page.locator("#notices")).to_be_empty()
            finally:
                demo.send_signal(signal.SIGINT)
            demo.communicate()
        assert demo.returncode == 0
        assert list(Path(scratch).iterdir()) == []


def test_missing_work_and_a_failing_branch_need_you(real_queue, site, page):
    real_queue.add("t")
    land(real_queue, "t")
    sight(real_queue, "t", "missing")
    run = RunStatus("run", 0, branch="night", branch_failure="test_pay fails")
    real_queue.operator.send(requests.Announce(run))
    page.goto(site)
    expect(page.locator(".need")).to_contain_text(["pay fails", "warp run --redo-missing"])
