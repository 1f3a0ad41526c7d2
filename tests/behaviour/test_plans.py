"""A run keeps to its own plans."""

from events import requests
from events.attempts import NewTicket
from events.values import Filters
from projections.queries import runs
from tests.behaviour.runs import RUN, ask_both, drain, imported, settle, supervised, task


def now(queue):
    return queue.operator.read(lambda _, seen: seen.now)


def awaited(queue, plan):
    return ask_both(queue, runs.awaited, [Filters(plans=(plan,))], "run".__eq__, now(queue))


def test_a_run_takes_its_plans_tickets_and_loose_ones_and_never_another_plans(queue):
    imported(queue, task("b", "b.md", priority=0), task("a"), task("c", "c.md"))
    queue.add("loose")
    assert sorted(drain(queue, "a.md", "c.md")) == ["a", "c", "loose"]
    assert drain(queue) == ["b"]


def test_what_agents_made_of_a_task_belongs_to_its_plan_at_any_depth(queue):
    imported(queue, task("a"))
    settle(queue, supervised(queue, "a"), subtasks=(NewTicket("Part"),))
    [part] = queue.ready()
    settle(queue, supervised(queue, part), follow_ups=(NewTicket("Tidy up"),))
    [follow_up] = queue.operator.tickets(status="blocked")
    queue.operator.edit(follow_up.id, status="open")
    assert drain(queue, "b.md") == []

    imported(queue, task("a", "renamed.md"))
    assert drain(queue, "a.md") == []
    assert sorted(drain(queue, "renamed.md")) == ["a", follow_up.id]


def test_warmth_in_a_shared_epic_holds_no_ticket_of_another_plan(queue):
    queue.epic("e")
    imported(queue, task("a", parent="e"), task("b", "b.md", parent="e"))
    assert drain(queue, "a.md") == ["a"]
    assert queue.show("b").held_by is None


def test_a_run_does_not_stay_for_another_plans_tickets(queue):
    imported(queue, task("resting"), task("orphan", "b.md"), task("ready", "c.md"))
    settle(queue, supervised(queue, "resting"), "failed")
    supervised(queue, "orphan")
    assert awaited(queue, "d.md") is None
    assert "resting" in awaited(queue, "a.md")
    assert "orphan" in awaited(queue, "b.md")
    assert awaited(queue, "c.md") == ""


def test_a_run_waits_out_a_weekly_limit_but_not_for_2099(queue):
    imported(queue, task("week"), task("far", "b.md"))
    settle(queue, supervised(queue, "week"), "deferred", retry_at=now(queue) + 7 * 86_400_000)
    settle(queue, supervised(queue, "far"), "deferred", retry_at=4_080_000_000_000)
    assert "week" in awaited(queue, "a.md")
    assert awaited(queue, "b.md") is None


def test_what_is_left_for_a_run_counts_other_plans_apart(queue):
    mine = [task("mine", status="blocked"), task("done", status="done")]
    theirs = [
        task("e", "b.md", epic=True),
        task("ready", "b.md", parent="e"),
        task("blocked", "b.md", status="blocked"),
        task("shut", "b.md", epic=True, status="closed"),
        task("withheld", "b.md", parent="shut"),
    ]
    imported(queue, *mine, *theirs)
    assert ask_both(queue, runs.leftovers, now(queue), ("a.md",)) == [
        runs.Leftover("blocked", 1, ["mine is blocked"]),
        runs.Leftover(runs.OTHER_PLANS, 3, []),
    ]


def test_why_names_the_plan_that_left_a_ticket_out(real_queue):
    imported(real_queue, task("a"), task("b", "b.md"))
    settle(real_queue, real_queue.operator.send(requests.Next(RUN, Filters(plans=("a.md",)))))
    assert (
        "--backlog a.md, which leaves b out" in real_queue.operator.why("b", not_="run").not_.text
    )
