from events import requests


def test_a_lapsed_lease_reopens_the_ticket_and_a_heartbeat_prevents_it(queue):
    queue.add("kept")
    queue.add("dropped")
    kept = queue.claim("kept", by="ada")
    queue.claim("dropped", by="bob")
    queue.advance(minutes=59)
    queue.client("ada").heartbeat(kept)
    queue.advance(minutes=2)
    assert (queue.show("kept").status, queue.show("dropped").status) == ("claimed", "open")


def test_a_name_that_lost_a_claim_must_give_the_token_of_its_next(queue):
    queue.add("t")
    lost = queue.claim("t", by="ada", lease=5)
    queue.advance(seconds=6)
    live = queue.claim("t", by="ada")
    assert queue.refusal(complete="t", by="ada") == "claim_lost"
    assert queue.refusal(complete=lost, by="ada") == "claim_lost"
    assert queue.client("ada").complete(live).id == "t"


def test_only_the_claimant_can_renew_finish_or_release(queue):
    queue.add("t")
    claim = queue.claim("t", by="night/ada")
    for method in ("heartbeat", "complete", "release"):
        assert queue.refusal(by="night/bob", **{method: claim}) == "not_claimant"
    assert queue.refusal(complete="t", claim="made-up", by="night/ada") == "not_claimant"
    assert queue.refusal(release="t") == "no_agent"


def test_closing_or_blocking_ends_a_claim_with_no_failure_and_no_loss_of_warmth(queue):
    queue.epic("e", children=["r0", "r1", "r2"])
    queue.ship("r0", by="ada")
    for ticket, status in [("r1", "blocked"), ("r2", "closed")]:
        queue.claim(ticket, by="ada")
        queue.operator.edit(ticket, status=status)
        assert queue.outcomes(ticket) == ["returned"]
        assert queue.refusal(heartbeat=ticket, by="ada") == "claim_lost"
    assert queue.warm() == {("ada", "e")}


def test_a_failed_ticket_rests_twice_as_long_each_time_and_is_then_parked(queue):
    queue.add("t")
    for rest in (60, 120):
        queue.client("ada").release(queue.next(by="ada"), failed=True, reason="crashed")
        queue.advance(seconds=rest - 10)
        assert (queue.ready(), queue.show("t").not_ready) == ([], "resting")
        assert queue.refusal(claim="t", by="bob") == "not_ready"
        queue.advance(seconds=11)
    assert queue.client("ada").release(queue.next(by="ada"), failed=True).status == "parked"
    queue.operator.edit("t", status="open")
    assert queue.client("ada").release(queue.next(by="ada"), failed=True).status == "open"
    assert queue.outcomes("t") == ["failed"] * 4


def test_a_plain_release_never_parks(queue):
    queue.add("t")
    for _ in range(4):
        queue.client("ada").release(queue.next(by="ada"))
    assert (queue.ready(), queue.outcomes("t")) == (["t"], ["released"] * 4)


def test_a_ticket_that_gained_children_is_finished_after_them(queue):
    queue.add("big")
    claim = queue.claim("big", by="ada")
    queue.add("part", parent="big")
    assert queue.refusal(complete=claim, by="ada") == "unfinished_children"
    queue.client("ada").release(claim)
    assert queue.refusal(release="big", by="ada") == "not_claimant"  # a repeat must not cancel it
    assert queue.ready() == ["part"]
    queue.ship("part", by="ada")
    queue.ship("big", by="bob")
    assert queue.warm() == set()


def test_a_pause_stops_new_claims_and_lets_work_finish(queue):
    queue.add("a")
    queue.add("b")
    claim = queue.next(by="ada")
    queue.operator.send(requests.Pause())
    assert queue.refusal(next=0, by="bob") == queue.refusal(claim="b", by="bob") == "paused"
    assert queue.client("ada").complete(claim, next=True).next is None
    queue.operator.send(requests.Resume())
    assert queue.next(by="bob").id == "b"


def test_an_agent_keeps_the_loop_and_scope_of_its_live_claim(queue):
    queue.epic("e", children=["r0", "r1"])
    queue.claim("r0", by="night/ada")
    for by in ("day/ada", "ada"):
        assert queue.refusal(next=0, by=by) == "ambiguous_identity"
        assert queue.refusal(ready=10, by=by) == "ambiguous_identity"
    assert queue.refusal(complete="r0", by="day/ada") == "ambiguous_identity"
    assert queue.client("ada").complete("r0").affinity.agent_id == "night"


def test_one_name_cannot_be_both_a_loop_and_an_agent_while_either_is_live(queue):
    queue.epic("e", children=["r0", "r1"])
    claim = queue.claim("r0", by="night/ada")
    assert queue.refusal(next=0, by="night") == "ambiguous_identity"
    assert queue.refusal(ready=10, by="night") == "ambiguous_identity"
    queue.client("night/ada").complete(claim)
    assert queue.refusal(next=0, by="night") == "ambiguous_identity"
    assert queue.refusal(ready=10, by="night") == "ambiguous_identity"
    queue.advance(minutes=11)
    assert queue.next(by="night").warm is False


def test_a_new_projector_keeps_claims_holds_and_deadlines(queue):
    queue.epic("e", children=["r0", "r1", "r2"])
    queue.ship("r0", by="ada")
    queue.claim("r2", by="bob", lease=100)
    queue.advance(seconds=10)
    queue.stop_projector()
    queue.start_projector()
    assert queue.refusal(claim="r1", by="cy") == "held"
    queue.advance(seconds=70)
    assert queue.show("r2").status == "claimed"
    queue.advance(seconds=25)
    assert queue.show("r2").status == "open"
