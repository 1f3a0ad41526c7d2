"""A backlog and a queue that have both moved on."""

import json

import pytest

from events.errors import BadInput
from events.requests import Import
from events.values import SourceTicket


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
    notes = []
    for status in ("open", "done", "open", "open"):
        source.put("ours", status=status)
        source.put("theirs", status=status)
        notes += source.import_().notes
    assert queue.ready() == ["theirs"]
    (note,) = notes
    assert "stay finished, as warp finished them, though the source has them open: ours." in note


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
    source.sync()
    while ready := queue.ready():
        order.append(ready)
        queue.ship(ready[0], by="ada")
    assert order == [["a"], ["b"], ["c1"], ["c"]]


def test_a_blocker_reopened_in_warp_blocks_again(queue, source):
    queue.add("by-hand")
    source.put("a", blocked_by=["by-hand"])
    source.sync()
    queue.ship("by-hand", by="ada")
    assert queue.ready() == ["a"]
    queue.operator.edit("by-hand", status="open")
    assert queue.ready() == ["by-hand"]


def test_in_a_trackers_export_a_cycle_is_reported_and_only_its_members_wait(queue, source):
    source.put("parent", issue_type="task")
    source.put("child", parent_id="parent", blocked_by=["parent"])
    source.put("other")
    (note,) = source.import_().notes
    assert note.endswith(("child -> parent -> child.", "parent -> child -> parent."))
    assert queue.ready() == ["other"]


def test_a_cycle_of_blockers_by_way_of_the_queue_is_refused(queue, source):
    source.put("a")
    source.sync()
    queue.add("by-hand", after=["a"])
    source.put("a", blocked_by=["by-hand"])
    with pytest.raises(BadInput, match="by-hand -> a"):
        source.sync()


def test_a_blocker_that_a_filter_left_out_is_waited_for(queue, source):
    header = "Summary,Issue key,Inward issue link (Blocks)\n"
    assert "--ignore-missing-blockers" in source.import_(f"{header}B,J-2,J-1\nC,J-3,J-9\n").notes[0]
    assert "J-1, which is not in the queue" in queue.show("J-2").reason
    source.import_("Summary,Issue key,Status\nA,J-1,Done\n")
    assert queue.ready() == ["J-2"]
    source.import_(f"{header}C,J-3,J-9\n", ignore_missing_blockers=True)
    assert queue.ready() == ["J-2", "J-3"]


def test_what_beads_keeps_for_people_is_never_handed_out(queue, source):
    source.put("work", issue_type="task")
    source.put("gate", issue_type="gate")
    source.put("after", blocked_by=["gate"])
    source.put("merge", issue_type="merge-request")
    source.put("round", issue_type="molecule")
    source.put("form", is_template=True)
    source.put("form.1")
    source.put("rules", pinned=True)
    source.put("mail", labels=["gt:message"])
    source.put("spare", dependencies=[{"type": "conditional-blocks", "depends_on_id": "work"}])
    source.sync()
    assert source.work() == [["Ticket work"]]
    queue.operator.edit("gate", status="done")
    queue.operator.edit("spare", status="open")
    source.import_()
    assert source.work() == [["Ticket after", "Ticket spare"]]


SHEET = "id,title,priority,blocked_by\nA,Copy the table,1,\nB,Drop the old table,1,A\n"


def test_a_row_may_leave_out_its_last_cells(queue, source):
    source.import_(SHEET + "C,Sweep\n")
    assert source.import_(SHEET + "C,Sweep up\n").updated == 1


def test_an_export_without_links_leaves_the_blockers_alone(queue, source):
    source.import_(SHEET)
    source.import_("id,title\nB,Drop it\n")
    assert queue.show("B").after == ("A",)


def test_what_the_first_release_held_back_opens_after_an_import(real_queue, real_source):
    """It wrote blockers into a reason: five at most, and also on the tickets that inherit them."""
    firsts = [f"b{n}" for n in range(7)]
    held = {"status": "blocked", "reason": "waits for b0, b1, b2, b3, b4 and 2 more"}
    tickets = [SourceTicket(id, id) for id in firsts]
    tickets += [SourceTicket("e", "e", epic=True, **held), SourceTicket("c", "c", "", "e", **held)]
    real_queue.operator.send(Import(tuple(tickets)))
    rows = "".join(f"{id},{id},,,\n" for id in firsts) + f"e,e,yes,,{';'.join(firsts)}\nc,c,,e,\n"
    real_source.import_("id,title,epic,parent_id,blocked_by\n" + rows)
    assert real_source.work() == [firsts, ["c"]]


def test_a_parent_may_be_in_the_queue_and_one_that_a_tracker_lacks_is_dropped(queue, source):
    queue.epic("known")
    source.put("a", parent_id="known")
    source.put("b", parent_id="late", issue_type="task")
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


def test_a_deferral_runs_out_during_the_night(queue, source):
    source.put("a", issue_type="task", defer_until="2099-01-01T00:00:00Z")
    source.sync()
    assert queue.ready() == []
    source.ahead = 100 * 365 * 86_400
    source.sync()
    assert queue.ready() == ["a"]


def test_the_queue_is_asked_only_about_the_rows_that_changed(real_queue, real_source):
    def bytes_sent():
        return real_queue.redis.info("stats")["total_net_output_bytes"]

    rows = "".join(f"t{n},Ticket,open,{f't{n - 1}' * (n > 0)}\n" for n in range(5000))
    sheet = "id,title,status,blocked_by\n" + rows
    real_source.sync(sheet)
    before = bytes_sent()
    assert real_source.sync(sheet.replace("open", "done", 1)) == (0, 1)
    assert bytes_sent() - before < len(sheet) / 10
    assert real_queue.ready() == ["t1"]


def test_a_broken_file_changes_nothing_and_is_read_again(queue, source):
    source.put("a")
    source.sync()
    source.save('{"id": "a", "tit')
    for _ in range(2):
        with pytest.raises(BadInput, match="line 1"):
            source.sync()
    source.put("b")
    assert source.sync() == (1, 0)


def test_a_row_opens_when_its_blocked_cell_is_cleared(real_source):
    real_source.import_("id,title,Blocked\na,Mix,yes\nb,Bake,no\n")
    assert real_source.ready() == ["Bake"]
    real_source.import_("id,title,Blocked\na,Mix,\nb,Bake,no\n")
    assert sorted(real_source.ready()) == ["Bake", "Mix"]
