import asyncio
import shutil
import subprocess
from urllib.parse import quote

import pytest
import redis

from dispatcher import AsyncClient, BadInput, Client, Unreachable
from dispatcher.redis import Server
from tests.harness import ROOT, Shell
from tests.servers.rigs import KEYS

PASSWORD = "hunter2/?#@%:é"


def add_documented_users(node):
    """The users are made by the very lines in the manual."""
    for line in (ROOT / "docs" / "servers.md").read_text().splitlines():
        if line.startswith("ACL SETUSER"):
            node.redis.execute_command(*line.split())
    node.redis.execute_command("ACL SETUSER default off")
    return (f"{user}:{user.upper()}_PASSWORD@{node.address}" for user in ("agent", "projector"))


def work_one_ticket_each_way(url):
    async def awaited():
        async with AsyncClient(url, agent="bob") as client:
            await client.complete(await client.next())

    with Client(url, agent="ada") as client:
        client.add("Epic", id="e", epic=True)
        for ticket in ("r0", "r1"):
            client.add("Part", id=ticket, parent="e")
        asyncio.run(awaited())
        assert [(line.id, line.held_by) for line in client.ready()] == [("r1", "bob")]
        assert client.show("r0").status == "done"


def test_a_password_may_hold_any_character(rig):
    node = rig.node(password=PASSWORD)
    url = f"redis://:{quote(PASSWORD, safe='')}@{node.address}/3"
    rig.served(url)
    work_one_ticket_each_way(url)
    assert list(node.redis.info("keyspace")) == ["db3"]
    for wrong in (node.url, f"redis://:hunter2@{node.address}"):
        for command in ("serve", "ready", "pause"):
            out = Shell({"WARP_REDIS_URL": wrong}).run(command, expect=5)
            assert "refused the user name or password" in out.stderr
            assert "hunter2" not in out.stderr


@pytest.mark.parametrize("scheme", ["redis", "redis+cluster"])
def test_the_documented_users_can_do_their_work(rig, scheme):
    node = rig.node() if scheme == "redis" else rig.cluster(masters=1)[0]
    agent, projector = (f"{scheme}://{login}" for login in add_documented_users(node))
    rig.served(projector)
    work_one_ticket_each_way(agent)
    for command in ("status", "why r0", "rebuild") if scheme == "redis" else ():
        Shell({"WARP_REDIS_URL": agent}).run(*command.split())
    Shell({"WARP_REDIS_URL": projector}).run("drift")


def test_an_agent_cannot_alter_the_log_or_the_projections(rig):
    agent, projector = (f"redis://{login}" for login in add_documented_users(rig.node()))
    _, client = rig.served(projector)
    client.add("Kept")
    forbidden = [
        ("XADD", KEYS.events, "*", "e", "{}"),
        ("XTRIM", KEYS.events, "MAXLEN", 0),
        ("XDEL", KEYS.events, "1-0"),
        ("XTRIM", KEYS.requests, "MAXLEN", 0),
        ("DEL", KEYS.requests),
        ("EXPIRE", KEYS.events, 1),
        ("RENAME", KEYS.requests, KEYS.events),
        ("HSET", KEYS.tickets, "t", "{}"),
        ("ZADD", KEYS.ready, 0, "t"),
        ("SET", KEYS.leader, "me"),
        ("RPUSH", KEYS.inbox("other"), "{}"),
        ("EVAL", "return 1", 0),
        ("GET", "warp:{other}:summary"),
    ]
    with Server(agent).connect() as raw:
        for command in forbidden:
            with pytest.raises(redis.exceptions.NoPermissionError):
                raw.execute_command(*command)
        # What no ACL can forbid costs no acknowledged request.
        raw.xadd(KEYS.requests, {"request": "{}"}, maxlen=0, approximate=False)
    client.add("Also kept")
    assert len(client.tickets()) == 2

    refusal = Shell({"WARP_REDIS_URL": agent}).run("serve", expect=5).stderr
    assert "does not allow this" in refusal


def test_a_user_who_may_only_look_is_told_that_nothing_was_done(rig):
    node = rig.node()
    rig.served(node.url)
    node.redis.execute_command("ACL SETUSER guest on >pw %R~warp:* +@read +time +info")
    guest = rig.client(f"redis://guest:pw@{node.address}")
    assert guest.tickets() == []
    with pytest.raises(Unreachable, match=r"does not allow this.*was not carried out"):
        guest.add("No")


@pytest.mark.parametrize("scheme", ["rediss", "rediss+cluster"])
def test_tls_checks_both_ends(rig, scheme):
    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    cert, key = rig.folder / "cert", rig.folder / "key"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=warp"
    make += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {cert}"
    subprocess.run(make.split(), check=True, capture_output=True)
    tls = [f"tls-cert-file {cert}", f"tls-key-file {key}", f"tls-ca-cert-file {cert}"]
    tls += ["port 0", "tls-port PORT"]
    if scheme == "rediss":
        node = rig.node(*tls)
    else:
        (node,) = rig.cluster(1, settings=[*tls, "tls-cluster yes"])
    plain = f"{scheme}://{node.address}"
    trusting = f"{plain}?ssl_ca_certs={cert}"
    url = f"{trusting}&ssl_certfile={cert}&ssl_keyfile={key}"
    rig.served(url)
    work_one_ticket_each_way(url)
    for _ in range(20):  # a handshake's last message races with the first command
        with Server(url).connect() as fresh:
            fresh.ping()

    with pytest.raises(Unreachable, match=r"is not trusted: self.signed"):
        rig.client(plain).add("No")
    if scheme == "rediss":  # the cluster client turns localhost into its address
        with pytest.raises(Unreachable, match="is not trusted: Hostname mismatch"):
            rig.client(url.replace("127.0.0.1", "localhost", 1)).add("No")
    with pytest.raises(Unreachable):
        rig.client(trusting, timeout=0.2).add("No")
    with pytest.raises(Unreachable, match="rediss://"):
        rig.client(node.url, timeout=0.2).add("No")
    with pytest.raises(BadInput, match="ssl_ca_certs is missing"):
        rig.client(trusting + "-gone")


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@127.0.0.1:6379",
        "redis://hunter2@127.0.0.1",
        "redis://:a@hunter2@127.0.0.1",
        "redis://127.0.0.1?password=a@hunter2",
        " REDISS://u:hunter2@[::1]:1/2?ssl_password=hunter2\n",
        "unix://:hunter2@/run/redis.sock?password=hunter2",
        "redis+sentinel://:hunter2@a,b:1/night/1?sentinel_password=hunter2",
        "redis+cluster://:hunter2@a,b",
    ],
)
def test_a_server_is_shown_without_its_credentials(url):
    server = Server(url)
    assert "hunter2" not in f"{server} {server.address!r}"


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        ":hunter2@127.0.0.1",
        "hunter2://127.0.0.1",
        "redis://:hunter2",
        "redis://u:hunter2",
        "redis://hunter2:1/x@127.0.0.1",
        "redis://hunter2:1#x@127.0.0.1",
        "redis://hunter2:1?x@127.0.0.1",
        "redis://:a@hunter2/x@127.0.0.1",
        "redis://:a@hunter2?db=1@127.0.0.1",
        "redis://[hunter2@[127.0.0.1",
        "redis://127.0.0.1&password=hunter2",
        "redis://127.0.0.1/0&password=hunter2",
        "redis://127.0.0.1:1,password=hunter2",
        "redis://127.0.0.1?hunter2",
        "redis://127.0.0.1?db=hunter2",
        "redis://127.0.0.1:99999?password=hunter2",
        "redis://127.0.0.1?ssl_password=hunter2",
        "redis://:hunter2\udcff@127.0.0.1",
        "unix://:a/hunter2@/run/redis.sock",
        "unix:///run/redis.sock&password=hunter2",
        "redis+sentinel://:hunter2@127.0.0.1",
        "redis+cluster://:hunter2@127.0.0.1/1",
    ],
)
def test_a_url_that_cannot_be_read_is_refused_and_not_quoted(url):
    with pytest.raises(BadInput) as refused:
        Server(url)
    assert refused.value.code == "bad_url"
    assert "hunter2" not in str(refused.value)


def test_a_url_in_the_wrong_place_is_not_quoted():
    assert "hunter2" not in Shell({}).run("ready", "redis://:hunter2@127.0.0.1", expect=2).stderr


def test_a_server_that_quotes_the_password_back_is_not_repeated(rig):
    node = rig.node()
    node.kill()
    with (node.folder / "conf").open("a") as settings:
        settings.write('rename-command AUTH ""\n')
    node.start()
    with pytest.raises(Unreachable, match="lacks the command AUTH") as refused:
        rig.client(f"redis://:hunter2@{node.address}").tickets()
    assert "hunter2" not in str(refused.value)
