"""The dashboard's server, asked over HTTP."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dispatcher import Client
from dispatcher.presenting import rfc3339
from dispatcher.web import board, spans
from dispatcher.web.serving import serving
from events import facts, log, requests
from events.values import SourceTicket


def get(site, path, method="GET", **headers):
    connection = HTTPConnection(urlsplit(site).netloc)
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def api(site, path):
    response = get(site, f"/api/{path}")
    assert response.status == 200, response.text
    return json.loads(response.text)


def scrape(site):
    families = text_string_to_metric_families(get(site, "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        (each.name, *(value for key, value in each.labels.items() if key != "queue")): each.value
        for each in samples
    }


def test_it_answers_only_to_its_own_names(real_queue):
    with serving([real_queue.operator], allowed=["Warp.internal"]) as (site, exposed):
        assert not exposed
        for path in ("/", "/api/board", "/metrics", "/healthz"):
            for name in ("localhost:1234", "127.0.0.1", "[::1]:80", "warp.internal"):
                assert get(site, path, Host=name).status == 200
            for name in ("other.example", "localhost.other.example", ""):
                assert get(site, path, Host=name).status == 400


def test_other_sites_may_link_to_it_and_nothing_more(site):
    linked = get(site, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")
    assert linked.status == 200
    assert "default-src 'none'" in linked.headers["Content-Security-Policy"]
    assert "unsafe" not in linked.headers["Content-Security-Policy"]
    fetched = get(site, "/api/board", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe")
    assert fetched.status == 403
    assert get(site, "/api/board", "POST").status == 405


def test_a_bad_link_is_answered_with_its_cause(night, site):
    causes = {
        "board?at=99999": "no event 99999",
        "board?at=teatime": "cannot be read as a time",
        "board?agent=%00": "agent id",
        "board?queue=other": "shows only",
        "timeline?since=1h&until=2h": "ends before it begins",
        "why?ticket=nope": "nope",
        "why": "ticket id",
        "why?ticket=a1&not=ada": "did get a1",
    }
    for path, cause in causes.items():
        response = get(site, f"/api/{path}")
        assert response.status in (400, 404), path
        assert cause in json.loads(response.text)["message"]


def test_why_not_speaks_of_the_claim_that_was_clicked(night, site):
    first, second = (each["claim"] for each in api(site, "why?ticket=u1")["claims"])
    assert api(site, f"why?ticket=u1&claim={first}&not=ada")["miss"]["reason"] == "never_warm"
    night.claim("a4", by="ada/sub-4")
    night.client("cy").release("u1")
    night.claim("u1", by="bob")
    assert api(site, "why?ticket=u1&not=ada")["miss"]["reason"] == "busy"
    assert api(site, f"why?ticket=u1&claim={second}&not=ada")["miss"]["reason"] == "never_warm"


def test_the_present_and_its_replay_agree(night, site):
    now = api(site, "board?agent=sub-1")
    then = api(site, f"board?agent=sub-1&at={now['events']}")
    assert [line["id"] for line in now["ready"]] == night.ready("ada/sub-1")
    for part in ("counts", "affinities", "holds", "ready", "parked", "withheld", "latest"):
        assert now[part]
        assert now[part] == then[part]


def test_a_span_shows_claims_that_began_before_it_or_outlast_it(night, site):
    whole = api(site, "timeline")["bars"]
    claims = [record for record in night.records() if isinstance(record.event, facts.Claimed)]
    for claim in claims:
        since, until = rfc3339(claim.at + 10_000), rfc3339(claim.at + 20_000)
        crossing = [b for b in whole if b["since"] < since and (b["until"] or "9") > until]
        assert crossing
        assert api(site, f"timeline?since={since}&until={until}")["bars"] == crossing


def test_closing_a_claimed_ticket_ends_its_bar(night, site):
    night.operator.edit("u1", status="closed")
    found = api(site, "timeline")
    assert [bar["outcome"] for bar in found["bars"] if bar["ticket"] == "u1"][-1] == "ousted"
    assert not found["growing"]


def test_the_first_view_reads_only_the_end_of_a_long_log(night, site, monkeypatch):
    night.set(policy="spread")
    night.operator.send(requests.Import(tuple(SourceTicket(f"t{n}", "x") for n in range(2000))))
    for module in (board, spans):
        monkeypatch.setattr(module, "RECENT", 100)
    read, decode = [], log.decode_record
    monkeypatch.setattr(log, "decode_record", lambda raw, seq: read.append(seq) or decode(raw, seq))
    standing, recent = api(site, "board"), api(site, "timeline")
    assert len(read) < 250
    assert [hold["id"] for hold in standing["holds"]] == ["a4"]
    assert (recent["events"], [bar["ticket"] for bar in recent["bars"]]) == (100, ["u1"])
    assert len(api(site, "timeline?since=12h")["bars"]) == 7
    assert len(api(site, "timeline?at=20")["bars"]) == 7


def test_metrics_give_the_standing_and_count_what_happens_next(night, site):
    first = scrape(site)
    assert first["warp_up",] == first["warp_projector_up",] == first["warp_holds",] == 1
    assert (first["warp_tickets", "parked"], first["warp_withheld_tickets",]) == (2, 1)
    assert first["warp_events_total",] == len(night.records())
    assert first["warp_recent_warm_ratio",] == pytest.approx(2 / 7)
    assert first["warp_recent_token_saving_ratio",] == pytest.approx(0.4)
    night.ship("a4", by="ada/sub-4")
    night.client("cy").release("u1")
    second = scrape(site)
    grown = {key for key in first if "_total" in key[0] and second[key] == first[key] + 1}
    assert grown == {
        ("warp_claims_total", "warm"),
        ("warp_completions_total",),
        ("warp_releases_total",),
    }


def test_it_is_healthy_only_while_a_projector_serves(real_queue, site):
    assert get(site, "/healthz").status == 200
    real_queue.stop_projector()
    health = get(site, "/healthz")
    assert (health.status, json.loads(health.text)["error"]) == (503, "no_projector")
    assert scrape(site)["warp_projector_up",] == 0


def test_it_starts_while_redis_is_away_and_keeps_the_password_to_itself(tmp_path):
    with Client(f"unix://:hunter2@{tmp_path}/none") as client, serving([client]) as (site, _):
        assert scrape(site) == {("warp_up",): 0}
        for path in ("/healthz", "/api/board"):
            response = get(site, path)
            assert response.status == 503
            assert "hunter2" not in response.text
