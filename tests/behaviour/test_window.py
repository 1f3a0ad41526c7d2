import pytest

from events import facts, requests


@pytest.fixture
def shipped(queue):
    queue.epic("e", children=["r0", "r1", "r2"])
    queue.ship("r0", by="night/sub-1")
    return queue


def test_others_see_the_held_sibling_last_and_are_refused_it(shipped):
    listing = shipped.client("bob").ready()
    assert [(line.id, line.held_by) for line in listing] == [("r2", None), ("r1", "night")]
    assert shipped.refusal(claim="r1", by="bob") == "held"
    assert shipped.next(by="bob").id == "r2"
    assert shipped.next(by="cy") is None


def test_a_sibling_is_free_to_others_once_the_window_passes(shipped):
    shipped.advance(seconds=31)
    assert shipped.claim("r1", by="bob").id == "r1"


def test_the_first_ready_starts_the_window_again_and_the_second_does_not(shipped):
    shipped.advance(seconds=60)
    assert shipped.client("night/sub-2").ready()[0].held_by == "night"
    shipped.advance(seconds=20)
    shipped.client("night/sub-2").ready()
    assert shipped.refusal(claim="r1", by="bob") == "held"
    shipped.advance(seconds=11)
    assert shipped.client("night/sub-2").ready()[0].held_by is None
    assert shipped.claim("r1", by="bob").id == "r1"


def test_a_peek_holds_nothing(shipped):
    shipped.advance(seconds=60)
    assert shipped.client("night/sub-2").ready(peek=True)[0].held_by is None
    assert shipped.claim("r1", by="bob").id == "r1"


def test_with_no_projector_ready_still_reads_and_says_so(shipped):
    shipped.advance(seconds=60)
    shipped.stop_projector()
    listing = shipped.client("night/sub-2").ready()
    assert (listing[0].id, listing[0].warm, listing[0].held_by) == ("r1", True, None)
    assert listing.unserved


def test_a_hold_ends_when_the_agent_that_earned_it_claims_another(shipped):
    shipped.add("x")
    shipped.add("y")
    shipped.claim("x", by="night/sub-2")
    assert shipped.show("r1").held_by == "night"
    shipped.claim("y", by="night/sub-1")
    assert shipped.show("r1").held_by is None


def test_a_new_grant_takes_the_place_of_the_old_hold(queue):
    queue.epic("e", children=["e0", "e1"])
    queue.epic("f", children=["f0", "f1"], priority=1)
    first, second = queue.claim("e0", by="night/a"), queue.claim("f0", by="night/b")
    assert queue.client("night/a").complete(first).up_next == "e1"
    assert queue.client("night/b").complete(second).up_next == "f1"
    assert queue.show("e1").held_by is None


def test_two_holders_in_one_epic_hold_different_siblings(queue):
    queue.epic("e", children=["r0", "r1", "r2", "r3"])
    first, second = queue.next(by="ada"), queue.next(by="bob")
    assert queue.client("ada").complete(first).up_next == "r2"
    assert queue.client("bob").complete(second).up_next == "r3"


def test_moving_a_held_ticket_drops_the_hold_and_leaves_the_affinity(shipped):
    shipped.epic("f")
    assert shipped.operator.edit("r1", parent="f").held_by is None
    assert shipped.warm() == {("night", "e")}


def test_the_cold_policy_reports_warmth_but_ranks_and_holds_nothing_on_it(queue):
    queue.set(policy="cold")
    queue.add("old", priority=1)
    queue.epic("e", children=["r0", "r1"])
    done = queue.ship("r0", by="ada")
    assert (done.affinity.parent_id, done.up_next) == ("e", None)
    listing = queue.client("ada").ready()
    assert [(t.id, t.warm, t.held_by) for t in listing] == [
        ("old", False, None),
        ("r1", True, None),
    ]


def test_complete_with_next_claims_on_the_same_filters(queue):
    queue.epic("e", children=["r0"], labels=["docs"])
    queue.add("r1", parent="e")
    queue.add("r2", parent="e", labels=["docs"])
    done = queue.client("ada").complete(queue.next(by="ada", labels="docs"), next=True)
    assert (done.up_next, done.next.id, done.next.warm) == ("r2", "r2", True)
    assert queue.client("ada").complete(done.next, next=True).next is None


def test_a_sibling_that_is_claimed_with_the_completion_needs_no_hold(queue):
    queue.epic("e", children=["r0", "r1"])
    done = queue.ship("r0", by="ada", next=True)
    assert done.up_next == done.next.id == "r1"
    assert not any(isinstance(record.event, facts.Held) for record in queue.records())


def test_a_sibling_is_held_when_a_pause_refuses_the_claim_that_came_with_the_completion(queue):
    queue.epic("e", children=["r0", "r1"])
    claim = queue.claim("r0", by="ada")
    queue.operator.send(requests.Pause())
    done = queue.client("ada").complete(claim, next=True)
    assert (done.up_next, done.next) == ("r1", None)
    queue.operator.send(requests.Resume())
    assert queue.refusal(claim="r1", by="bob") == "held"
