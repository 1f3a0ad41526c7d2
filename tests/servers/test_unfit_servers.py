"""Servers that can never hold a queue: too old, or without a command that warp needs."""

import pytest

from dispatcher import Unreachable
from dispatcher.projector.service import Service
from dispatcher.redis import Server
from tests.harness import Shell, eventually
from tests.servers.rigs import HOST, KEYS


def test_an_old_server_is_named_at_once_and_nothing_is_appended(rig, monkeypatch):
    node = rig.node()
    info = {**node.redis.info(), "redis_version": "6.0.16"}
    monkeypatch.setattr("redis.Redis.info", lambda *_: info)
    client = rig.client(node.url, timeout=3600)
    for call in (Service(Server(node.url), KEYS).run, lambda: client.add("a"), client.tickets):
        with pytest.raises(Unreachable, match=r"is version 6\.0\.16") as refused:
            call()
        assert refused.value.code == "redis_too_old"
    assert node.redis.keys() == []


def test_a_server_with_a_replica_and_no_wait_is_named(rig):
    master = rig.node('rename-command WAIT ""')
    rig.node(f"replicaof {HOST} {master.port}")
    master.await_replicas(1)
    rig.projector(master.url)
    eventually(lambda: master.redis.hexists(KEYS.progress, "complaint"))
    with pytest.raises(Unreachable, match="lacks the command WAIT") as refused:
        rig.client(master.url, timeout=0.3).add("Refused")
    assert refused.value.code == "missing_command"
    assert not master.redis.exists(KEYS.events)


@pytest.mark.parametrize("command", ["SCRIPT", "SET"])
def test_a_projector_names_any_other_command_that_is_missing(rig, command):
    shell = Shell({"WARP_REDIS_URL": rig.node(f'rename-command {command} ""').url})
    assert f"lacks the command {command}" in shell.run("serve", expect=5).stderr
