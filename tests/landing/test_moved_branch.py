"""`warp report` notices what has become of the branch since the last run."""

import json


def needs(night):
    report = json.loads(night.warp("report", "--json"))
    return [(each["kind"], each["id"]) for each in report["needs_you"]]


def test_work_that_a_reset_dropped_is_missing_until_it_is_put_back(night, repo):
    night.add("a", "b")
    night.run()
    tip = repo.git("rev-parse", "night")

    repo.git("branch", "--force", "night", "night~1")
    assert needs(night) == [("missing", "b")]

    repo.git("branch", "--force", "night", tip)
    assert needs(night) == []


def test_a_branch_that_was_squashed_and_deleted_has_lost_nothing(night, repo):
    night.add("a")
    night.run()
    repo.git("merge", "--squash", "night")
    repo.git("commit", "-m", "The night")
    repo.git("branch", "-D", "night")

    assert needs(night) == []
    assert repo.git("rev-parse", "--short=8", "main") in night.warp("report")
