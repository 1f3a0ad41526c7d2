import pytest

from dispatcher.cli.main import warp
from events.errors import BadInput
from tests.embedded.processes import folder_of

READS = [
    *("status", "list", "ready", "show t", "affinity", "report", "why t", "log", "replay"),
    *("stats", "config", "drift", "export", "rebuild", "close t", "web --port 0", "simulate"),
]


def refusal(words):
    with pytest.raises(BadInput) as refused:
        warp.main(words.split(), standalone_mode=False)
    return refused.value


def test_no_command_that_only_reads_starts_a_mistyped_queue(embedded, monkeypatch):
    monkeypatch.setenv("WARP_DIR", embedded.env["WARP_DIR"])
    embedded.run("add", "Real", "--queue", "night")
    embedded.run("stop")
    for words in READS:
        error = refusal(f"{words} --queue nihgt")
        assert (error.code, error.hint) == ("no_such_queue", "Did you mean night?"), words
    assert len(folder_of(embedded).projector_locks()) == 1
    assert len(embedded.json("list", "--queue", "night")) == 1


def test_a_shared_queue_exists_once_it_is_served(real_queue):
    assert real_queue.shell.json("list") == []
    real_queue.stop_projector()
    assert real_queue.shell.json("list") == []
    assert refusal(f"list --redis-url {real_queue.url} --queue typo").code == "no_such_queue"


def test_a_setting_can_be_a_queues_first_event(embedded):
    embedded.run("config", "set", "ttl", "15m", "--queue", "new")
    assert embedded.json("status", "--queue", "new")["events"] == 1
