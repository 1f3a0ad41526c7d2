"""Telling another queue's work on this plan from earlier plans that had the same ids."""

from dispatcher.git.other_queues import find_duplicates

TASKS = {"1": "Add login", "2": "Update the docs"}


def duplicates(nights, own=(), **where):
    found = find_duplicates(nights.repository.git, nights.tip(), TASKS, own, **where)
    return [each.ticket for each in found]


def test_it_takes_the_same_id_and_title_under_a_strange_key(nights):
    main = nights.tip("main")
    nights.land("2", title="Something else")
    nights.land("3", title="Add login")
    assert duplicates(nights, source=main) == []
    commit = nights.land("1", title="feat(auth): add login.")
    assert duplicates(nights, source=main) == ["1"]
    assert duplicates(nights, [nights.landed["1"].key], source=main) == []
    nights.revert(commit)
    assert duplicates(nights, source=main) == []


def test_each_ticket_of_a_squash_has_its_own_title(nights):
    nights.land("2", title="Add login")
    nights.land("1", title="Add login")
    nights.land("3", title="Update the docs")
    nights.squash(None)
    assert duplicates(nights) == ["1"]


def test_a_merged_night_counts_only_until_the_plan_changes(nights):
    nights.change({"plan.md": "first\n"})
    merged = nights.land("2", title="Update the docs")
    assert duplicates(nights, source=merged) == []
    assert duplicates(nights, source=merged, plan=["plan.md"]) == ["2"]
    nights.write({"plan.md": "second\n"})
    assert duplicates(nights, source=merged, plan=["plan.md"]) == []
    nights.change({})
    assert duplicates(nights, plan=["plan.md"]) == []


def test_with_nothing_else_to_go_by_only_the_last_week_counts(nights, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        nights.land("2", title="Update the docs")
    nights.land("1", title="Add login")
    assert duplicates(nights, plan=["untracked.md"]) == ["1"]
