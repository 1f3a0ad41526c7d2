"""Who may read the dashboard, and who may act on it."""

from urllib.parse import urlsplit

import pytest

from dispatcher import BadInput, Client
from dispatcher.web.serving import serving
from tests.web.asking import act, api, get

PATHS = ["", "main.js", "log.txt"]
PATHS += [f"api/{name}" for name in ("site", "overview", "board", "timeline", "ticket", "log")]


def test_without_the_key_only_metrics_and_health_answer(night, site):
    key = urlsplit(site).path.strip("/")
    for wrong in ("", f"{key[:-1]}/", f"{key}x/", "metrics/", "healthz/%2e%2e/", "%ff/"):
        for path in PATHS:
            response = get(site, f"/{wrong}{path}")
            assert (response.status, "needs its key" in response.text) == (403, True), path
            assert key not in str(response.headers)
        assert get(site, f"/{wrong}api/act", "POST", '{"action":"pause"}').status == 403
    assert not night.state.paused
    assert get(site, "/metrics").status == get(site, "/healthz").status == 200


def test_what_needs_no_key_holds_nobodys_text(real_queue, site):
    real_queue.epic("secret-epic", children=["secret-1", "secret-2"])
    real_queue.ship("secret-1", by="secret-agent", note="secret", cost_usd=1)
    real_queue.client("secret-agent").ask(real_queue.next("secret-agent"), "A secret?")
    assert "secret" not in get(site, "/metrics").text + get(site, "/healthz").text


def test_the_key_is_never_put_where_another_port_or_site_would_get_it(site):
    for path in ("", "api/site"):
        headers = get(site, path).headers
        assert "Set-Cookie" not in headers
        assert headers["Referrer-Policy"] == "no-referrer"


def test_the_key_is_new_each_time_unless_the_environment_fixes_it(real_queue, monkeypatch):
    def path():
        with serving([real_queue.operator]) as site:
            return urlsplit(site.url).path

    monkeypatch.setenv("WARP_WEB_KEY", "")  # as compose passes one that is not set
    assert path() != path()
    monkeypatch.setenv("WARP_WEB_KEY", "a-fixed-key-0123456789")
    assert path() == "/a-fixed-key-0123456789/"
    for bad in ("short", "has/a/slash/0123456789", "{a_parameter_0123456789}"):
        monkeypatch.setenv("WARP_WEB_KEY", bad)
        with pytest.raises(BadInput, match="WARP_WEB_KEY must be"):
            path()


def test_it_answers_only_to_its_own_names(real_queue):
    with serving([real_queue.operator], allowed=["Warp.internal"]) as (site, exposed):
        assert not exposed
        for path in ("", "api/board", "/metrics", "/healthz"):
            for name in ("localhost:1234", "127.0.0.1", "[::1]:80", "warp.internal"):
                assert get(site, path, Host=name).status == 200
            for name in ("other.example", "localhost.other.example", ""):
                assert get(site, path, Host=name).status == 400


@pytest.mark.parametrize("relation", ["cross-site", "same-site"])
def test_even_with_the_key_other_sites_may_link_to_it_and_nothing_more(real_queue, site, relation):
    linked = get(site, "", Sec_Fetch_Site=relation, Sec_Fetch_Dest="document")
    assert linked.status == 200
    policy = linked.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    for kind in ("iframe", "empty", "script"):
        assert get(site, "api/board", Sec_Fetch_Site=relation, Sec_Fetch_Dest=kind).status == 403
    for kind in ("document", "empty"):
        headers = {"Sec_Fetch_Site": relation, "Sec_Fetch_Dest": kind}
        assert act(site, headers, action="pause").status == 403
    assert get(site, "api/act?action=pause").status in (404, 405)
    assert not api(site, "board")["paused"]


def test_it_starts_while_redis_is_away_and_keeps_the_password_to_itself(tmp_path):
    with Client(f"unix://:hunter2@{tmp_path}/none") as client, serving([client]) as (site, _):
        assert get(site, "/metrics").text.endswith('\nwarp_up{queue="default"} 0.0\n')
        for path in ("/healthz", "api/board"):
            response = get(site, path)
            assert response.status == 503
            assert "hunter2" not in response.text
