"""Most requests stay out of the append-only file. What they bring about never does."""

from tests.harness import eventually
from tests.servers.rigs import KEYS


def append_only_file(node):
    return b"".join(file.read_bytes() for file in node.folder.glob("appendonlydir/*.incr.aof"))


def test_an_answered_request_outlasts_a_crash_though_only_its_commit_was_synced(rig):
    node = rig.node("appendfsync always")
    _, client = rig.served(node.url)
    client.add("First", id="a")
    client.claim("a")
    node.kill()
    assert b'"type":"claimed"' in append_only_file(node)
    assert b'"op":"claim"' not in append_only_file(node)
    node.start()
    assert client.complete("a").id == "a"


def test_requests_are_served_after_a_restart_with_the_clock_behind_the_last_lost_one(rig):
    node = rig.node("appendfsync always")
    _, client = rig.served(node.url)
    in_an_hour = f"{(node.redis.time()[0] + 3600) * 1000}-0"
    post = "redis.set_repl(redis.REPL_NONE) redis.call('XADD', KEYS[1], ARGV[1], 'request', '')"
    node.redis.eval(post, 1, KEYS.requests, in_an_hour)
    eventually(lambda: node.redis.hget(KEYS.progress, "cursor") == in_an_hour.encode())
    node.kill()
    node.start()
    assert client.add("After", id="a") == "a"
