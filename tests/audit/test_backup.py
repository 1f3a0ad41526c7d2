import hashlib
import io
import json
import uuid

import pytest

from dispatcher import Client, WarpError
from dispatcher.audit import backup
from dispatcher.audit.drift import find_drift
from dispatcher.audit.rebuild import rebuild
from events.keys import Keys
from tests.audit.scenes import bulk, dump, evening, exported, kinds, outlook, read_export
from tests.harness import LiveQueue


def restore(queue, text, **options):
    return backup.restore(queue.operator, io.BytesIO(text), **options)


def traces(queue):
    keys = queue.keys
    drafts = queue.redis.scan_iter(Keys.pattern(keys.draft("")))
    return queue.redis.exists(keys.events, keys.tickets, *drafts)


@pytest.fixture(scope="module")
def export(redis_url):
    with LiveQueue(redis_url, uuid.uuid4().hex) as queue:
        evening(queue)
        return exported(queue)


@pytest.fixture(scope="module")
def empty(redis_url):
    """Shared by tests that must leave it empty."""
    with LiveQueue(redis_url, uuid.uuid4().hex) as queue:
        yield queue


def test_a_restored_queue_is_the_same_and_work_goes_on(queue):
    evening(queue)
    with LiveQueue(queue.url, uuid.uuid4().hex) as copy:
        assert restore(copy, exported(queue)).served
        assert (dump(copy), outlook(copy)) == (dump(queue), outlook(queue))
        assert exported(copy) == exported(queue)
        assert copy.redis.ttl(copy.keys.events) == -1
        assert copy.client("bob").complete("r2").affinity.parent_id == "e"
        assert kinds(copy) == []


def test_a_private_store_moves_to_a_shared_server(embedded, real_queue, tmp_path):
    title = "Two\u2028lines \x9b31m ü"
    embedded.run("add", "Epic", "--id", "e", "--epic")
    for ticket in ("r0", "r1"):
        embedded.run("add", title, "--id", ticket, "--parent", "e")
    embedded.run("claim", "r0", "--agent", "ada")
    embedded.run("complete", "r0", "--agent", "ada")
    text = embedded.run("export").stdout
    assert "\x9b" not in text
    header, *records = map(json.loads, text.splitlines())
    checksum = hashlib.sha256(text.partition("\n")[2].encode()).hexdigest()
    assert header == {"warp_export": 1, "events": len(records), "sha256": checksum}

    assert real_queue.shell.json("restore", "-", input=text)["tickets"] == 3
    assert real_queue.shell.json("affinity") == embedded.json("affinity") != []
    assert real_queue.show("r1").title == title

    embedded.run("export", "--output", "night.jsonl")
    assert (tmp_path / "night.jsonl").read_text() == text
    embedded.run("restore", "night.jsonl", "--queue", "copy")
    assert embedded.run("export", "--queue", "copy").stdout == text


def test_a_restore_can_come_before_the_projector(real_queue, export):
    real_queue.stop_projector()
    assert not restore(real_queue, export).served
    with pytest.raises(WarpError):
        real_queue.ready()
    real_queue.start_projector()
    assert real_queue.ready()[0] == "loose"


def test_a_queue_with_events_is_left_alone(queue, export):
    queue.add("mine")
    with pytest.raises(WarpError) as refused:
        restore(queue, export)
    assert (refused.value.code, refused.value.exit_code) == ("queue_not_empty", 4)
    assert queue.ready() == ["mine"]


def test_a_ticket_added_during_the_copy_wins(real_queue, export):
    def add_one(doing, *_):
        if doing == "Copying":
            real_queue.add("mine")

    with pytest.raises(WarpError, match="already has events"):
        restore(real_queue, export, progress=add_one)
    assert real_queue.ready() == ["mine"]


def test_half_a_copy_is_never_the_log(real_queue):
    queue = real_queue
    with LiveQueue(queue.url, uuid.uuid4().hex) as source:
        bulk(source, epics=30, children=100)
        export = exported(source)

    def die_half_way(doing, done, total):
        if doing == "Copying" and done < total:
            (draft,) = queue.redis.scan_iter(Keys.pattern(queue.keys.draft("")))
            assert queue.redis.ttl(draft) > 0  # so even a kill leaves nothing for good
            assert (queue.next(by="ada"), queue.records()) == (None, [])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restore(queue, export, progress=die_half_way)
    assert not traces(queue)
    assert restore(queue, export).served
    assert exported(queue) == export


def test_an_export_cut_anywhere_is_refused(export):
    for length in [0, *range(len(b'{"warp_export"'), len(export) - 1)]:
        with pytest.raises(WarpError) as refused:
            list(read_export(io.BytesIO(export[:length])))
        assert refused.value.code == "export_cut_off", length


def changed(at, old, new):
    def change(lines):
        assert old in lines[at]
        lines[at] = lines[at].replace(old, new)
        return lines

    return change


DAMAGE = {
    "a missing event": ("log_gap", lambda lines: lines[:5] + lines[6:]),
    "a missing first event": ("log_gap", lambda lines: lines[:1] + lines[2:]),
    "a cut at a line end": ("export_cut_off", lambda lines: lines[:-1]),
    "a cut within a line": ("export_cut_off", lambda lines: [*lines[:-1], lines[-1][:30]]),
    "a newer event": ("newer_format", changed(9, b'"v":', b'"v":9')),
    "a newer export": ("newer_format", changed(0, b'"warp_export":1', b'"warp_export":2')),
    "a garbled line": ("log_corrupt", changed(3, b"{", b"\xff")),
    "a comma at the end": ("log_corrupt", changed(-1, b"\n", b",")),
    "a garbled header": ("log_corrupt", changed(0, b":1,", b':"1",')),
    "two exports in one": ("log_corrupt", lambda lines: lines + lines),
    "an unknown parent": ("log_corrupt", changed(2, b'"parent":"e"', b'"parent":"x"')),
    "its own parent": ("log_corrupt", changed(2, b'"parent":"e"', b'"parent":"r0"')),
    "a repeated id": ("log_corrupt", changed(3, b'"ticket":"r1"', b'"ticket":"r0"')),
    "time running backwards": ("log_corrupt", changed(3, b'"at":', b'"at":-')),
    "a changed title": ("bad_checksum", changed(2, b"Ticket r0", b"Ticket r9")),
    "a changed checksum": ("bad_checksum", changed(0, b'"sha256":"', b'"sha256":"0')),
    "a misspelt checksum": ("log_corrupt", changed(0, b"sha256", b"sha257")),
    "a backlog": ("not_an_export", lambda _: [b'{"id":"a","title":"A"}\n']),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_export_is_refused_by_name_and_leaves_nothing(empty, export, damage):
    code, spoil = DAMAGE[damage]
    with pytest.raises(WarpError) as refused:
        restore(empty, b"".join(spoil(export.splitlines(keepends=True))))
    assert (refused.value.code, refused.value.exit_code) == (code, 2)
    assert not traces(empty)


def test_an_export_with_any_one_character_changed_is_refused(export):
    for at in range(0, len(export), 3):
        spoilt = export[:at] + bytes([export[at] ^ 1]) + export[at + 1 :]
        with pytest.raises(WarpError):
            list(read_export(io.BytesIO(spoilt)))


def test_an_export_survives_being_saved_by_an_editor(export):
    saved = b"\xef\xbb\xbf" + export.replace(b"\n", b"\r\n\r\n").rstrip()
    assert list(read_export(io.BytesIO(saved))) == list(read_export(io.BytesIO(export)))


def spoil_log(redis, keys, damage):
    last = redis.xlen(keys.events)
    if damage == "newer":
        newer = f'{{"v":99,"seq":{last + 1},"event":{{"type":"teleported"}}}}'
        redis.xadd(keys.events, {"e": newer}, id=f"{last + 1}-0")
    else:
        redis.xdel(keys.events, f"{ {'first': 1, 'middle': 2, 'last': last}[damage] }-0")
    return "newer_format" if damage == "newer" else "log_gap"


@pytest.mark.parametrize("damage", ["first", "middle", "last", "newer"])
def test_a_damaged_log_is_refused_by_name(real_queue, damage):
    queue = real_queue
    evening(queue)
    kinds(queue)
    queue.stop_projector()
    code = spoil_log(queue.redis, queue.keys, damage)
    before = dump(queue)
    for command in (find_drift, rebuild, lambda client: backup.export(client, io.BytesIO())):
        with pytest.raises(WarpError) as refused:
            command(queue.operator)
        assert refused.value.code == code
    assert dump(queue) == before


def test_a_failed_export_prints_nothing_and_spares_the_last_one(real_queue, tmp_path):
    evening(real_queue)
    real_queue.stop_projector()
    spoil_log(real_queue.redis, real_queue.keys, "newer")
    assert real_queue.shell.run("export", expect=2).stdout == ""
    (kept := tmp_path / "night.jsonl").write_text("last night")
    real_queue.shell.run("export", "--output", kept, expect=2)
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "last night")
    assert (
        "No such file" in real_queue.shell.run("export", "-o", kept.parent / "a/b", expect=2).stderr
    )


def test_a_running_private_store_names_a_gap_too(embedded, monkeypatch):
    monkeypatch.setenv("WARP_DIR", embedded.env["WARP_DIR"])
    with Client() as client:
        for title in "abc":
            client.add(title)
        link = client.session.link
        spoil_log(link.redis, link.keys, "middle")
    embedded.run("stop")
    embedded.run("add", "Other", "--queue", "other")  # its projector keeps Redis up
    assert "gap: event 2 is missing" in embedded.run("export", expect=2).stderr
