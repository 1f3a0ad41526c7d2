"""/metrics and /healthz."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from events import requests
from events.values import RunStatus, SourceTicket
from tests.web.asking import api, get, ids


def scrape(site):
    families = text_string_to_metric_families(get(site, "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        (each.name, *(value for key, value in each.labels.items() if key != "queue")): each.value
        for each in samples
    }


def test_metrics_give_the_standing_and_count_what_happens_next(night, site):
    first = scrape(site)
    assert first["warp_up",] == first["warp_projector_up",] == first["warp_holds",] == 1
    assert (first["warp_tickets", "parked"], first["warp_withheld_tickets",]) == (2, 1)
    assert (first["warp_needs_you",], first["warp_waiting_runs",]) == (2, 0)
    assert first["warp_events_total",] == len(night.records())
    assert first["warp_recent_warm_ratio",] == pytest.approx(2 / 7)
    assert first["warp_recent_token_saving_ratio",] == pytest.approx(0.4)
    night.ship("a4", by="ada/sub-4")
    night.client("cy").release("u1")
    night.operator.send(requests.Announce(RunStatus("run", 0, waiting_for="a usage limit")))
    second = scrape(site)
    assert second["warp_waiting_runs",] == 1
    assert {key for key in first if "_total" in key[0] and second[key] == first[key] + 1} == {
        ("warp_claims_total", "warm"),
        ("warp_completions_total",),
        ("warp_releases_total",),
        ("warp_attempts_total", "none", "done"),
        ("warp_attempts_total", "none", "released"),
    }


def test_money_and_time_are_counted_by_outcome_and_context(night, site):
    found = scrape(site)
    spent = {key[1:]: value for key, value in found.items() if key[0] == "warp_cost_usd_total"}
    assert {key: value for key, value in spent.items() if value} == {
        ("fresh", "done"): 1,
        ("fork", "done"): 0.5,
        ("none", "failed"): 0.25,
    }
    assert found["warp_tokens_total", "fork", "done"] == 600
    assert 240 <= found["warp_attempt_seconds_total", "fresh", "done"] < 270
    assert found["warp_recent_cost_saving_ratio",] == 0.5


def test_a_hold_made_by_ready_is_still_shown_after_a_thousand_events(real_queue, site):
    queue = real_queue
    queue.set(hold=300_000)
    queue.epic("e", children=["a", "b"])
    queue.ship("a", by="ada")
    queue.advance(seconds=301)
    assert scrape(site)["warp_holds",] == 0
    queue.client("ada").ready()
    queue.operator.send(requests.Import(tuple(SourceTicket(f"t{n}", "x") for n in range(1100))))
    assert scrape(site)["warp_holds",] == 1
    assert ids(api(site, "board")["holds"]) == ["b"]


def test_it_is_healthy_only_while_a_projector_serves(real_queue, site):
    assert get(site, "/healthz").status == 200
    real_queue.stop_projector()
    health = get(site, "/healthz")
    assert (health.status, json.loads(health.text)["error"]) == (503, "no_projector")
    assert scrape(site)["warp_projector_up",] == 0
