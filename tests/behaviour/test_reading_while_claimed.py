"""A reader of the projections takes no snapshot, so the index can move under it."""

from dispatcher.client.views import ready_list
from events.values import NO_FILTERS, Caller
from projections.ranking.rank import rank


def test_a_ranking_goes_on_when_the_head_of_an_epic_is_claimed_under_it(queue):
    queue.epic("e", children=["r1", "r2", "r3", "r4"])

    def read(stored, seen):
        def claim_then_go_on(*where):
            del stored.entries_behind
            queue.claim("r1", by="ada")
            return stored.entries_behind(*where)

        stored.entries_behind = claim_then_go_on
        return {ranked.ticket.id for ranked in rank(stored, None, NO_FILTERS, seen.now)}

    assert queue.operator.read(read) >= {"r2", "r3", "r4"}


def test_a_ready_list_survives_a_release_by_another_agent_of_the_loop(queue):
    queue.epic("e", children=["r0", "r1"])
    queue.add("chore")
    queue.ship("r0", by="night/a")
    chore = queue.claim("chore", by="night/b")

    def read(stored, seen):
        def release_then_go_on(*where):
            del stored.entries_behind
            queue.client("night/b").release(chore)
            stored.holders.clear()
            return stored.entries_behind(*where)

        stored.entries_behind = release_then_go_on
        return ready_list(stored, Caller("a", "night"), NO_FILTERS, None, seen.now)

    assert queue.operator.read(read)[0].id == "r1"
    assert queue.warm() == set()
