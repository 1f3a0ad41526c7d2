"""Imports too long for one commit."""

import random
import threading

import pytest

from dispatcher.imports.importer import Importer


def in_tiny_slices(source):
    return Importer(source.queue.operator, source.path, slice_tickets=2)


def shuffle(source, chance, size):
    """Gives some tickets a new status, blocker or parent. Ranks keep the parents free of cycles."""
    ids = [f"t{n}" for n in range(size)]
    for rank in chance.sample(range(size), size):
        if ids[rank] not in source.rows or chance.random() < 0.5:
            source.put(
                ids[rank],
                status=chance.choice(["open", "open", "open", "done", "blocked"]),
                parent_id=chance.choice([None, *ids[max(0, rank - 4) : rank]]),
                blocked_by=chance.sample(ids, chance.random() < 0.3),
                issue_type="task",  # so that a cycle of blockers is not refused
                epic=chance.random() < 0.1,
            )


@pytest.mark.parametrize("seed", range(8))
def test_no_slice_exposes_a_ticket_and_a_dry_run_foretells_the_end(real_queue, real_source, seed):
    chance = random.Random(seed)
    for size in range(10, 22, 2):
        shuffle(real_source, chance, size)
        before, log = set(real_queue.ready()), real_queue.records()
        preview = Importer(real_queue.operator, real_source.path).dry_run()
        assert real_queue.records() == log

        seen = set()
        report = in_tiny_slices(real_source).sync(
            lambda *_, seen=seen: seen.update(real_queue.ready())
        )
        after = set(real_queue.ready())
        assert seen <= before | after
        assert (report, after - before) == (preview.report, {ticket.id for ticket in preview.ready})
        assert not report.faults

        for ticket in sorted(after)[:2]:
            real_queue.operator.edit(ticket, status="done")
        assert real_source.import_().updated == 0
        assert not any(ticket.awaiting for ticket in real_queue.state.tickets.values())


def test_an_interrupted_import_is_finished_by_running_it_again(queue, source):
    for n in range(7):
        source.put(f"child{n}", parent_id="parent", status="open" if n == 6 else "done")
    source.put("parent")

    def interrupt(doing, sent, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_tiny_slices(source).sync(interrupt)
    assert (queue.ready(), queue.show("parent").not_ready) == ([], "importing")

    report = source.import_()
    assert (report.added, report.unchanged, queue.ready()) == (4, 4, ["child6"])
    queue.ship("child6", by="ada")
    assert queue.ready() == ["parent"]


def test_long_bodies_are_sent_in_requests_that_fit(real_queue, real_source):
    body = "\x01" * 250_000  # six bytes each, in JSON
    rows = "".join(f"t{n},Ticket,{body}\n" for n in range(8))
    assert real_source.import_("id,title,body\n" + rows).added == 8
    assert real_queue.show("t7").body == body


def test_a_reopened_parent_does_not_show_children_that_the_same_file_closes(queue, source):
    source.put("e", epic=True, status="closed")
    for id in "abc":
        source.put(id, parent_id="e")
    source.sync()
    for id, status in {"e": "open", "a": "done", "b": "done", "c": "blocked"}.items():
        source.put(id, status=status)
    seen = []
    in_tiny_slices(source).sync(lambda *_: seen.extend(queue.ready()))
    assert (seen, queue.show("c").status) == ([], "blocked")


def test_a_slice_that_overtakes_the_one_before_it_waits_its_turn(queue, source, monkeypatch):
    for n in range(6):
        source.put(f"t{n}", parent_id=f"t{n - 1}" if n else None)
    send, overtaken = queue.operator.send, threading.Event()

    def first_is_slow(request):
        if request.tickets[0].id == "t0":
            assert overtaken.wait(30)
        try:
            return send(request)
        finally:
            overtaken.set()

    monkeypatch.setattr(queue.operator, "send", first_is_slow)
    report = in_tiny_slices(source).sync()
    assert (report.added, report.faults, queue.ready()) == (6, [], ["t5"])
    assert list(queue.state.tickets) == list(source.rows)
