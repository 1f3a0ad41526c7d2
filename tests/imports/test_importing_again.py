"""A backlog and a queue that have both moved on."""

import json

import pytest

from events.errors import BadInput


def test_only_what_changed_at_the_source_changes(queue, source):
    source.put("a", priority=3, labels=["x"])
    source.put("b")
    source.sync()
    queue.operator.edit("a", priority=0, labels=["mine"])
    assert source.import_().updated == 0

    source.put("a", title="Renamed")
    assert source.sync() == (0, 1)
    ticket = queue.show("a")
    assert (ticket.title, ticket.priority, ticket.labels) == ("Renamed", 0, ("mine",))


def test_what_warp_finished_is_never_reopened_but_what_the_source_did_is(queue, source):
    source.put("ours")
    source.put("theirs", status="done")
    source.sync()
    queue.ship("ours", by="ada")
    for status in ("open", "done", "open"):
        source.put("ours", status=status)
        source.put("theirs", status=status)
        source.sync()
    assert queue.ready() == ["theirs"]


def test_a_claim_is_not_disturbed_and_the_news_applies_once_it_ends(queue, source):
    source.put("a")
    source.sync()
    claim = queue.claim("a", by="ada")
    source.put("a", status="cancelled")
    assert source.importer.sync().notes == [
        "These are claimed, so their new status waits for a later import: a."
    ]
    queue.client("ada").heartbeat(claim)
    queue.client("ada").release(claim)
    assert source.sync() == (0, 1)
    assert queue.show("a").status == "cancelled"


def test_an_operators_block_outlasts_the_blocker(queue, source):
    source.put("first")
    source.put("second", blocked_by=["first"])
    source.sync()
    queue.operator.edit("second", status="blocked", reason="needs a key")
    queue.ship("first", by="ada")
    assert source.sync() == (0, 0)
    assert "needs a key" in queue.show("second").reason


def test_a_parent_closed_at_the_source_cascades(queue, source):
    source.put("e", epic=True)
    source.put("a", parent_id="e")
    source.put("b", parent_id="e")
    source.sync()
    queue.ship("a", by="ada")
    source.put("e", status="closed")
    source.sync()
    assert (queue.warm(), queue.show("b").not_ready) == (set(), "parent_closed")


def test_a_chain_of_blockers_opens_link_by_link(queue, source):
    source.put("c", blocked_by="b")
    source.put("c1", parent_id="c")
    source.put("b", blocked_by="a")
    source.put("a")
    order = []
    while source.sync() and (ready := queue.ready()):
        order.append(ready)
        queue.ship(ready[0], by="ada")
    assert order == [["a"], ["b"], ["c1"], ["c"]]


def test_a_blocker_reopened_in_warp_blocks_again(queue, source):
    queue.add("by-hand")
    source.put("a", blocked_by=["by-hand"])
    source.sync()
    queue.ship("by-hand", by="ada")
    source.sync()
    assert queue.ready() == ["a"]
    queue.operator.edit("by-hand", status="open")
    source.sync()
    assert queue.ready() == ["by-hand"]


def test_tickets_that_wait_for_each_other_are_reported(source):
    source.put("parent")
    source.put("child", parent_id="parent", blocked_by=["parent", "nobody"])
    assert source.import_().notes == [
        "Ignored blockers that are in neither the file nor the queue: nobody.",
        "These wait for each other, so none of them will open: child, parent.",
    ]


def test_a_parent_may_be_in_the_queue_and_one_that_is_nowhere_is_dropped(queue, source):
    queue.epic("known")
    source.put("a", parent_id="known")
    source.put("b", parent_id="late")
    assert source.importer.sync().dropped_parents == {"b": "late"}
    assert [queue.show(id).parent_id for id in "ab"] == ["known", None]
    queue.epic("late")
    assert source.sync() == (0, 1)
    assert queue.show("b").parent_id == "late"


def test_a_cycle_by_way_of_the_queue_is_refused_before_anything_is_added(queue, source):
    queue.epic("top", children=["below"])
    source.put("new")
    source.put("top", parent_id="below")
    with pytest.raises(BadInput, match=r"line 2: .* would be its own ancestor"):
        source.sync()
    assert len(queue.records()) == 2


def test_a_ticket_deleted_at_the_source_is_no_longer_handed_out(queue, source):
    source.put("a", issue_type="task")
    source.put("a.1", issue_type="task")
    source.sync()
    source.put("a", status="tombstone")
    source.sync()
    assert (queue.show("a").status, queue.ready()) == ("cancelled", ["a.1"])
    assert source.import_().updated == 0


def test_what_an_export_leaves_out_is_kept(queue, source):
    header = "Summary,Issue key,Issue id,Parent"
    source.import_(f"{header},Description,Status\nE,J-1,101,,,Open\nA,J-2,102,101,Do it,Done\n")
    assert source.import_(f"{header}\nRenamed,J-2,102,101\n").updated == 1
    ticket = queue.show("J-2")
    assert (ticket.body, ticket.parent_id, ticket.status) == ("Do it", "J-1", "done")


def test_a_second_repository_does_not_overwrite_the_first(queue, source):
    def issues(title, day):
        return json.dumps([{"number": 1, "title": title, "createdAt": f"2026-01-{day}T00:00:00Z"}])

    source.import_(issues("In the app", 10))
    with pytest.raises(BadInput, match="another issue with that number"):
        source.import_(issues("In the library", 20))
    assert source.import_(issues("In the library", 20), prefix="lib#").added == 1
    assert source.import_(issues("Renamed", 10)).updated == 1


def test_a_deferral_runs_out_during_the_night(queue, source, monkeypatch):
    source.put("a", issue_type="task", defer_until="2099-01-01T00:00:00Z")
    source.sync()
    assert queue.ready() == []
    monkeypatch.setattr(importer, "wall_clock", lambda: 5 * 10**12)
    source.sync()
    assert queue.ready() == ["a"]


def test_an_unchanged_file_is_neither_read_nor_planned_again(queue, source, monkeypatch):
    monkeypatch.setattr(files, "_SETTLED_SECONDS", -1)
    source.put("a")
    source.put("b", blocked_by=["a"])
    source.sync()
    queue.ship("a", by="ada")
    with monkeypatch.context() as patch:
        patch.setattr(importer.Planner, "everything", None)
        patch.setattr(type(source.path), "read_bytes", None)
        assert source.sync() == (0, 1)
    source.put("c")
    assert source.sync() == (1, 0)


def test_a_file_caught_half_written_changes_nothing_and_is_read_again(queue, source):
    source.put("a")
    source.sync()
    source.path.write_text('{"id": "a", "tit')
    for _ in range(2):
        with pytest.raises(BadInput, match="line 1"):
            source.sync()
    source.put("b")
    assert source.sync() == (1, 0)
