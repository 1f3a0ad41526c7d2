import pytest

from events import requests


def test_the_sibling_tops_an_older_ticket_of_higher_priority(queue):
    queue.add("old", priority=1)
    queue.epic("e", children=["r0", "r1"], priority=3)
    done = queue.ship("r0", by="night/sub-1", note="see lex.py")
    assert (done.affinity.agent_id, done.affinity.parent_id, done.up_next) == ("night", "e", "r1")
    assert queue.ready(by="night/sub-1") == ["r1", "old"]
    assert 590 < queue.redis.ttl(f"warp:{{{queue.name}}}:affinity:night:e") <= 600

    inherited = queue.next(by="night/sub-2")
    assert (inherited.id, inherited.warm) == ("r1", True)
    assert (inherited.previous.id, inherited.previous.note) == ("r0", "see lex.py")


def test_with_agent_scope_a_loop_shares_nothing(queue):
    queue.epic("e", children=["r0", "r1"])
    solo = queue.client("night/sub-1", scope="agent")
    solo.complete(solo.claim("r0"))
    assert queue.warm() == {("sub-1", "e")}
    assert queue.refusal(claim="r1", by="night/sub-2") == "held"


def test_claiming_grants_nothing_and_only_the_direct_parent_is_warm(queue):
    queue.epic("top")
    queue.epic("e", children=["r0"], parent="top")
    queue.add("alone")
    claim = queue.claim("r0", by="ada")
    assert queue.warm() == set()
    queue.client("ada").complete(claim)
    assert queue.ship("alone", by="ada").affinity is None
    assert queue.warm() == {("ada", "e")}


def test_warmth_ends_ten_minutes_after_the_latest_completion(queue):
    queue.add("old", priority=1)
    queue.epic("e", children=["r0", "r1", "r2"])
    queue.ship("r0", by="ada")
    queue.advance(minutes=8)
    queue.ship("r1", by="ada")
    queue.advance(minutes=9)
    assert queue.ready(by="ada") == ["r2", "old"]
    queue.advance(minutes=1.1)
    assert queue.ready(by="ada") == ["old", "r2"]
    assert queue.next(by="ada").id == "old"
    assert queue.warm() == set()


def test_ready_reads_the_affinity_key_itself(queue):
    queue.add("old", priority=1)
    queue.epic("e", children=["r0", "r1"])
    queue.ship("r0", by="ada")
    queue.redis.delete(queue.keys.affinity("ada", "e"))
    assert queue.ready(by="ada") == ["old", "r1"]


def test_names_that_look_like_key_syntax_do_not_collide(queue):
    queue.epic("b:{c} é#1", children=["x0", "x1"])
    queue.epic("{c} é#1", children=["y0", "y1"])
    queue.ship("x0", by="a")
    queue.ship("y0", by="a:b")
    queue.operator.send(requests.ClearAffinity("a", "b:{c} é#1"))
    assert queue.warm() == {("a:b", "{c} é#1")}


@pytest.mark.parametrize("ending", ["release", "heartbeat loss", "force"])
def test_giving_up_clears_every_affinity_and_the_hold(queue, ending):
    queue.epic("e", children=["e0", "e1"])
    queue.epic("f", children=["f0", "f1"])
    queue.add("other")
    queue.ship("e0", by="bob")
    queue.claim("other", by="night/sub-9", lease=10)
    queue.ship("f0", by="night/sub-1")
    if ending == "release":
        queue.client("sub-9").release("other")
    elif ending == "force":
        queue.operator.release("other", force=True)
    else:
        queue.advance(seconds=11)
    assert queue.warm() == {("bob", "e")}
    assert not queue.redis.exists(queue.keys.affinity("night", "f"))
    assert queue.claim("f1", by="cy").id == "f1"


def test_a_sub_agent_that_completes_and_exits_costs_its_loop_nothing(queue):
    queue.epic("e", children=["r0", "r1"])
    queue.client("night/sub-1").complete(queue.claim("r0", by="night/sub-1", lease=5))
    queue.advance(seconds=60)
    assert queue.warm() == {("night", "e")}


@pytest.mark.parametrize("status", ["done", "closed", "archived", "cancelled"])
def test_a_terminal_parent_clears_affinities_on_it_and_below(queue, status):
    queue.epic("top", children=["t0", "t1"])
    queue.epic("e", children=["r0", "r1"], parent="top")
    queue.epic("apart", children=["a0", "a1"])
    for ticket, agent in [("t0", "ada"), ("a0", "bob"), ("r0", "bob")]:
        queue.ship(ticket, by=agent)
    if status == "cancelled":
        queue.operator.release("top")
    else:
        queue.operator.edit("top", status=status)
    assert queue.show("top").status == status
    assert queue.warm() == {("bob", "apart")}
    assert queue.ready(by="bob") == ["a1"]
    assert queue.show("r1").not_ready == "parent_closed"
    assert queue.refusal(claim="r1", by="bob") == "parent_closed"

    queue.operator.edit("top", status="open")
    assert queue.claim("r1", by="cy").warm is False


def test_work_under_a_closed_parent_may_finish_but_earns_nothing(queue):
    queue.epic("e", children=["r0", "r1"])
    claim = queue.claim("r0", by="ada")
    queue.operator.edit("e", status="closed")
    assert queue.client("ada").complete(claim).affinity is None
    assert queue.show("r0").status == "done"


def test_an_operator_can_shorten_an_affinity_but_not_lengthen_it(queue):
    queue.epic("e", children=["r0", "r1"])
    queue.ship("r0", by="ada")
    queue.operator.send(requests.ExpireAffinity("ada", "e", 60_000))
    queue.operator.send(requests.ExpireAffinity("ada", "e", 300_000))
    assert 50 < queue.redis.ttl(queue.keys.affinity("ada", "e")) <= 60
    queue.advance(seconds=61)
    assert queue.warm() == set()
    assert queue.refusal(send=requests.ClearAffinity("ada", "e")) == "no_affinity"


def test_an_agent_of_a_loop_finds_the_loops_affinities(queue):
    queue.epic("e", children=["r0"])
    queue.ship("r0", by="night/sub-1")
    assert [each.agent_id for each in queue.operator.affinities("sub-1")] == ["night"]
    assert queue.operator.affinities("stranger") == []
