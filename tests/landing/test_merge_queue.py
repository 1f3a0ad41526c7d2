"""The merge queue's decisions, with no git: a commit is the string of the changes that it holds."""

import random

import pytest

from dispatcher.run.landing.merge_queue import Candidate, MergeQueue, Turn


def stack(queue, change):
    candidate = Candidate(commit=queue.top + change, onto=queue.top)
    queue.join(candidate)
    return candidate


def test_candidates_land_in_the_order_in_which_they_were_stacked():
    queue = MergeQueue("T")
    a, b = stack(queue, "a"), stack(queue, "b")
    assert (queue.turn_to_land(a), queue.turn_to_land(b)) == (Turn.NOW, Turn.LATER)
    queue.moved("Ta")
    assert queue.turn_to_land(b) is Turn.NOW


@pytest.mark.parametrize(("ahead_lands", "turn"), [(True, Turn.NOW), (False, Turn.STALE)])
def test_a_failure_counts_only_if_all_that_was_ahead_lands(ahead_lands, turn):
    queue = MergeQueue("T")
    a, b, c = (stack(queue, change) for change in "abc")
    queue.leave(b)
    assert (queue.turn_to_fail(b.onto), queue.turn_to_land(c)) == (Turn.LATER, Turn.STALE)
    if ahead_lands:
        queue.moved(a.commit)
    queue.leave(a)
    assert queue.turn_to_fail(b.onto) is turn


def test_a_commit_by_somebody_else_makes_the_whole_line_stale():
    queue = MergeQueue("T")
    line = [stack(queue, change) for change in "ab"]
    queue.moved("Tp")
    assert {queue.turn_to_land(each) for each in line} == {Turn.STALE}
    assert queue.top == "Tp"


def test_a_candidate_made_while_the_top_was_failing_is_stale_from_the_start():
    queue = MergeQueue("T")
    a = stack(queue, "a")
    late = Candidate(commit="Tab", onto=queue.top)
    queue.leave(a)
    queue.join(late)
    assert queue.turn_to_land(late) is Turn.STALE


@pytest.mark.parametrize("seed", range(50))
def test_in_any_order_of_events_every_good_change_lands_and_only_bad_ones_are_blamed(seed):
    draw, queue = random.Random(seed), MergeQueue("T")
    bad = set(draw.sample("abcdefgh", 3))
    blamed = set()

    def job(change):
        while True:
            candidate = Candidate(commit=queue.top + change, onto=queue.top)
            yield
            queue.join(candidate)
            yield
            if bad.isdisjoint(candidate.commit):
                while queue.turn_to_land(candidate) is Turn.LATER:
                    yield
                if queue.turn_to_land(candidate) is Turn.NOW:
                    assert candidate.onto == queue.tip
                    return queue.moved(candidate.commit)
            else:
                queue.leave(candidate)
                while queue.turn_to_fail(candidate.onto) is Turn.LATER:
                    yield
                if queue.turn_to_fail(candidate.onto) is Turn.NOW:
                    return blamed.add(change)

    jobs = [job(change) for change in "abcdefgh"]
    while jobs:
        if draw.random() < 0.02:
            queue.moved(queue.tip + "P")
        if next(each := draw.choice(jobs), "ended") == "ended":
            jobs.remove(each)
    assert blamed == bad
    assert sorted(queue.tip.replace("P", "")[1:]) == sorted(set("abcdefgh") - bad)
