import pytest

from events import requests
from events.values import SourceTicket
from projections.fold.tree import CASCADE_SLICE
from tests.harness import eventually


def test_ties_end_on_age_and_then_on_natural_order(queue):
    rows = [SourceTicket(id, id, created_at=at) for id, at in [("r10", 5), ("r2", 5), ("z", 1)]]
    queue.operator.send(requests.Import(tuple(rows)))
    queue.add("urgent", priority=1)
    assert queue.ready() == ["urgent", "z", "r2", "r10"]


@pytest.mark.parametrize(("policy", "taken"), [("spread", "f0"), ("affinity", "e1")])
def test_only_spread_sends_a_cold_agent_to_an_empty_epic(queue, policy, taken):
    queue.set(policy=policy)
    queue.epic("e", children=["e0", "e1"])
    queue.epic("f", children=["f0"])
    queue.next(by="ada")
    assert queue.ready(by="bob")[0] == queue.next(by="bob").id == taken


def test_filters_come_before_affinity(queue):
    queue.epic("e", children=["r0", "r1"])
    queue.add("both", labels=["a", "b"])
    queue.add("one", labels=["a"])
    queue.ship("r0", by="ada")
    assert queue.ready(by="ada", labels=["a"]) == ["both", "one"]
    assert queue.ready(by="ada", labels=["b", "a"]) == ["both"]
    assert queue.ready(by="ada", without_labels=["b"]) == ["r1", "one"]
    assert queue.ready(by="ada", parent="e") == ["r1"]
    assert queue.refusal(next=0, parent="typo", by="ada") == "unknown_ticket"


def test_a_ticket_cannot_be_its_own_ancestor_or_have_an_unknown_parent(queue):
    queue.epic("e", children=["r0"])
    assert queue.refusal(edit="e", parent="r0") == queue.refusal(edit="e", parent="e") == "cycle"
    assert queue.refusal(add="x", parent="nowhere") == "unknown_ticket"
    assert queue.refusal(add="x", id="r0") == "duplicate_id"


def test_parents_go_64_levels_deep_also_by_a_move(queue):
    rows = [SourceTicket(f"d{n}", "deep", parent=f"d{n - 1}" if n else None) for n in range(65)]
    assert queue.operator.send(requests.Import(tuple(rows))).added == 65
    queue.epic("e", children=["r0"])
    assert queue.refusal(add="x", parent="d64") == "too_large"
    assert queue.refusal(edit="e", parent="d63") == "too_large"
    assert queue.operator.edit("e", parent="d62").parent_id == "d62"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"add": "é" * 513}, "too_large"),
        ({"add": "t", "id": "x" * 257}, "too_large"),
        ({"add": "t", "body": "x" * (256 * 1024 + 1)}, "too_large"),
        ({"add": "t", "labels": map(str, range(65))}, "too_large"),
        ({"add": " "}, "bad_input"),
        ({"add": "t", "id": "a\nb"}, "bad_input"),
        ({"add": "\udcff"}, "bad_input"),
        ({"add": "t", "priority": 5}, "bad_input"),
        ({"send": requests.Configure("policy", "warmest")}, "bad_input"),
        ({"send": requests.Configure("colour", 1)}, "bad_input"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(real_queue, fields, code):
    assert real_queue.refusal(**fields) == code


def test_ids_that_warp_hands_out_step_over_those_in_use(queue):
    assert queue.operator.add("first") == "warp-1"
    queue.add("warp-7")
    assert queue.operator.add("second") == "warp-8"


def test_an_edit_moves_a_ticket_in_every_list(queue):
    queue.epic("e", children=["r0", "r1"])
    queue.epic("f")
    queue.operator.edit("r1", priority=0, parent="f", labels=["hot"], body="text")
    assert queue.ready() == ["r1", "r0"]
    assert queue.ready(labels="hot") == queue.ready(parent="f") == ["r1"]
    assert [(t.id, t.body) for t in queue.operator.tickets(parent="f")] == [("r1", "text")]
    assert [t.id for t in queue.operator.tickets(parent="e")] == ["r0"]
    queue.operator.edit("r0", status="blocked", reason="needs a key")
    assert [t.reason for t in queue.operator.tickets(status="blocked")] == [
        "r0 is blocked (needs a key)"
    ]
    assert [t.id for t in queue.operator.tickets(status="open", limit=2)] == ["e", "r1"]


def test_a_family_moved_under_a_closed_parent_is_withheld_and_goes_cold(queue):
    queue.epic("closed")
    queue.operator.edit("closed", status="closed")
    queue.epic("e", children=["r0", "r1"])
    queue.ship("r0", by="ada")
    queue.operator.edit("e", parent="closed")
    assert (queue.ready(by="ada"), queue.warm()) == ([], set())
    queue.operator.edit("e", parent=None)
    assert queue.ready() == ["r1"]


def test_a_cascade_of_many_slices_exposes_nothing_and_comes_to_an_end(real_queue):
    queue, count = real_queue, 2 * CASCADE_SLICE + 5
    queue.epic("top")
    rows = [SourceTicket(f"e{n}", "epic", parent="top", epic=True) for n in range(count)]
    rows += [SourceTicket(f"t{n}", "task", parent=f"e{n}") for n in range(count)]
    queue.operator.send(requests.Import(tuple(rows)))

    def counts():
        return queue.operator.read(lambda stored, _: stored.summary.counts)

    queue.operator.send(requests.Edit("top", status="closed"))
    assert (queue.next(by="ada"), queue.ready()) == (None, [])
    eventually(lambda: counts()["withheld"] == count)
    queue.operator.send(requests.Edit("top", status="open"))
    eventually(lambda: counts()["ready"] == count)


def test_a_claimed_ticket_whose_first_children_are_on_their_way_cannot_be_completed(queue):
    queue.add("p")
    claim = queue.claim("p", by="ada")
    queue.operator.send(requests.Import((), awaiting=("p",)))
    assert queue.refusal(complete=claim, by="ada") == "unfinished_children"


def test_a_reason_alone_rewords_a_block_and_is_refused_otherwise(queue):
    queue.add("t")
    assert queue.refusal(edit="t", priority=1, reason="why") == "bad_input"
    queue.operator.edit("t", status="blocked", reason="old")
    assert queue.operator.edit("t", reason="new").reason == "t is blocked (new)"


def test_an_edited_body_leaves_the_record_and_outlasts_an_unchanged_import(queue):
    row = SourceTicket("t", "Title", body="x" * 100_000)
    queue.operator.send(requests.Import((row,)))
    queue.operator.edit("t", body="short")
    assert queue.redis.hstrlen(queue.keys.tickets, "t") < 500
    assert queue.operator.send(requests.Import((row,))).unchanged == 1
    assert queue.show("t").body == "short"
    queue.operator.send(requests.Import((SourceTicket("t", "Title", body="new"),)))
    assert queue.show("t").body == "new"


def test_handing_out_ids_goes_on_after_the_longest_number(queue):
    queue.add("warp-" + "9" * 100)
    assert queue.operator.add("first") != queue.operator.add("second")
