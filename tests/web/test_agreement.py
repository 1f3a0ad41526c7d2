"""Over random nights, the report, its JSON and the dashboard give the figures of what happened."""

import json
import re
import time
from decimal import ROUND_HALF_UP, Decimal
from random import Random

from playwright.sync_api import expect

from dispatcher import Client
from dispatcher.explain.outline import as_text
from dispatcher.explain.report import report
from dispatcher.explain.report_outline import MOST_NEEDS, outline
from dispatcher.presenting import to_json
from dispatcher.web.serving import serving
from events import requests
from events.attempts import Outcome, Size
from events.values import Caller, RunStatus
from tests.web.history import History

expect.set_options(timeout=30_000)
HOUR, RUN = 3_600_000, Caller("run")
LANDINGS = [  # each with whether it is to be looked at first
    ({"evidence": "tested"}, False),
    ({"evidence": "untested", "repairs": ("verify",)}, False),
    ({"evidence": "no_code", "size": Size(1, 2, 0)}, False),
    ({"evidence": "no_code", "size": Size(1, 0, 3, 3)}, True),
    ({"evidence": "tests_changed", "evidence_line": "FAILED", "changed_tests": "Why"}, True),
    ({"denied": ("Bash(rm)",)}, True),
    ({"kept_both": ("a.py",), "kept_both_in_code": True}, True),
]


class Nights(History):
    """It keeps its own count of the last night, and of what needs a person."""

    def __init__(self, seed):
        super().__init__(hours_ago=72)
        self.chance, self.needs = Random(seed), 0
        self.send(requests.Configure("max_attempts", 1))
        for _ in range(self.chance.randint(1, 3)):
            self.now += self.chance.randint(7, 12) * HOUR
            self.night()
        self.needs += self.run_needs

    def night(self):
        chance, began = self.chance, self.now
        self.done, self.failed, self.looks, self.cost, flakes = [], 0, 0, Decimal(0), set()
        troubles = chance.choice([[], ["failed", "asked", "approval"]])
        landings = chance.choice([LANDINGS[:3], LANDINGS])
        for _ in range(chance.choice([1, 4, 40])):
            id = self.send(requests.Add("T"), after=chance.randint(0, 200_000)).id
            claim = self.send(requests.Take(RUN, id, supervised=True))
            cost, how = (
                Decimal(chance.randint(21, 400)) / 200,
                chance.choice(["done"] * 3 + troubles),
            )
            self.cost += cost
            fields = {"question": "Well?", "approval": "d" * (how == "approval")}
            if how == "done":
                landing, is_look = chance.choice(landings)
                flaky = (chance.choice("ab"),) * (landings is LANDINGS and chance.random() < 0.2)
                fields = {"ref": f"commit-{id}", "branch": "night", "flakes": flaky, **landing}
                self.done.append(id)
                self.looks += is_look + len(set(flaky) - flakes)
                flakes.update(flaky)
            self.needs += how != "done"
            self.failed += how == "failed"
            outcome = Outcome("asked" if how == "approval" else how)
            fields = {} if how == "failed" else fields
            ending = requests.Settle(RUN, id, claim.claim, outcome, cost_usd=float(cost), **fields)
            self.send(ending, after=chance.randint(1, 200_000))
        self.send(requests.Add("Left over"))
        end = chance.choice([{}, {}, {"ended": "max_cost"}, {"branch_failure": "It fails"}])
        self.run_needs = bool(end)
        spent = {"max_cost": 100, "cost_usd": float(self.cost)}
        self.send(requests.Announce(RunStatus("run", began, self.now, "night", **spent, **end)))

    @property
    def dollars(self):
        return f"${self.cost.quantize(Decimal('0.01'), ROUND_HALF_UP)}"


def check_report(nights, source, now):
    """Returns the period's name."""
    short = report(source, None, now, MOST_NEEDS)
    text = "\n".join(as_text(outline(short, everything=False)))
    period, _, figures = text.splitlines()[0].rpartition(": ")
    assert re.findall(r"nothing|\$[\d.]+|\d+", figures) == [
        str(len(nights.done)),
        str(nights.failed),
        str(nights.needs or "nothing"),
        *[str(nights.looks)] * bool(nights.looks),
        nights.dollars,
    ]
    assert f"run spent {nights.dollars} of its $100.00." in text
    assert text.count(" of its ") == 1
    data = json.loads(to_json(report(source, None, now)))
    assert [each["id"] for each in data["done"]] == nights.done
    lengths = [len(data[name]) for name in ("failed", "needs_you", "look_first")]
    assert lengths == [nights.failed, nights.needs, nights.looks]
    assert (data["period"], data["spent"]["cost_usd"]) == (period, float(nights.cost))
    return period


def test_the_report_and_its_json():
    for seed in range(100):
        nights = Nights(seed)
        check_report(nights, nights.state, time.time_ns() // 1_000_000)


def test_the_dashboard(redis_url, queue_name, browser):
    with browser.new_context() as context:  # in this machine's time zone, as the report is
        page = context.new_page()
        for seed in range(6):
            nights, name = Nights(seed), f"{queue_name}-{seed}"
            nights.store(redis_url, name)
            with Client(redis_url, name) as client, serving([client]) as site:
                period = client.read(lambda at, seen, n=nights: check_report(n, at, seen.now))
                page.goto(site.url)
                expect(page.locator("#period")).to_have_text(period)
                figures = [str(len(nights.done)), str(nights.needs or "Nothing"), nights.dollars]
                assert page.locator("#answers strong").all_inner_texts() == figures
                answers = page.locator("#answers").inner_text()
                assert (f"and {nights.failed} failed" in answers) == bool(nights.failed)
                assert (f"{nights.looks} to look at first" in answers) == bool(nights.looks)
                assert f"run spent {nights.dollars} of its $100.00." in answers
                assert page.locator("#looks .name").count() == min(nights.looks, 10)
                rows = page.locator("#landed .name > a:first-of-type").all_inner_texts()
                assert rows == nights.done[::-1][:30]
                notices = page.locator("#notices").inner_text()
                assert not (nights.run_needs and "Start warp run again" in notices)
                page.goto("about:blank")
