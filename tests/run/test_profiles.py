"""The rule that gives a ticket to an agent of the list, over random lists, limits and failures."""

import random
from types import SimpleNamespace

import pytest

from dispatcher.run.config import Config
from dispatcher.run.profiles import Past, Profile, assign, past_of, yet_to_try
from events.attempts import Outcome
from events.errors import BadInput

SMALL = Profile(name="small", command=("a",), only_checked=True)
LARGE, SPARE = Profile(name="large", command=("b",)), Profile(name="spare", command=("c",))
LIST = [SMALL, LARGE, SPARE]
MAX_ATTEMPTS = 3


def attempt(outcome, name, stopped_by=None):
    return SimpleNamespace(outcome=Outcome(outcome), profile=name, stopped_by=stopped_by)


@pytest.mark.parametrize(
    ("attempts", "is_sound", "away", "chosen"),
    [
        ([], True, "", "small"),
        ([], False, "", "large"),
        ([], False, "large", "spare"),
        ([], False, "large spare", None),
        ([attempt("failed", "small")], True, "", "large"),
        ([attempt("failed", "large")], False, "spare", None),
        ([attempt("failed", each.name) for each in LIST], True, "", "large"),
        ([attempt("asked", "spare")], True, "", "spare"),
        ([attempt("asked", "spare")], True, "spare", "small"),
        ([attempt("returned", "large", "max_cost")], True, "", "large"),
        ([attempt("deferred", "large")], True, "", "small"),
        ([attempt("failed", "small"), attempt("done", "large")], True, "", "small"),
    ],
)
def test_who_gets_a_ticket(attempts, is_sound, away, chosen):
    past = past_of(attempts, is_rejected=False, has_sound_check=is_sound)
    given = assign(LIST, past, dict.fromkeys(away.split(), "is at a usage limit"))
    assert (None if given.must_wait else given.profile.name) == chosen


def test_rejected_work_is_a_failure_of_its_agent():
    past = past_of([attempt("done", "small"), attempt("done", "large")], True, True)
    assert assign(LIST, past, {}).profile is SPARE


def test_the_reason_names_each_agent_that_was_passed_over():
    assert assign(LIST, Past(), {"large": "is at a usage limit"}).reason == (
        "It went to spare, because small takes only tickets with a check that fails before the "
        "work; large is at a usage limit."
    )


@pytest.mark.parametrize("seed", range(5))
def test_no_ticket_is_stranded_or_passed_round_for_ever(seed):
    draw = random.Random(seed)
    for _ in range(400):
        profiles = [
            Profile(name=f"a{n}", command=("x",), only_checked=n > 0 and draw.random() < 0.4)
            for n in range(draw.randint(1, 5))
        ]
        draw.shuffle(profiles)
        limited_until = {each.name: draw.choice([0, 0, draw.randint(1, 50)]) for each in profiles}
        is_sound, limits_to_come, attempts, now = draw.random() < 0.5, 4, [], 0
        allowed = [each for each in profiles if is_sound or not each.only_checked]
        for _ in range(2 * (len(profiles) + MAX_ATTEMPTS + limits_to_come)):
            past = past_of(attempts, False, is_sound)
            away = {name: "waits" for name, until in limited_until.items() if until > now}
            given = assign(profiles, past, away)
            name = given.profile.name
            assert given.profile in allowed
            untried = [each.name for each in allowed if each.name not in past.failed]
            if given.must_wait:
                assert name in away
                assert set(untried) <= set(away)
                now = limited_until[name]
                continue
            assert name not in away
            assert name in untried if untried else not given.profile.only_checked
            outcome = draw.choice(["failed"] * 6 + ["done"] + ["deferred"] * limits_to_come)
            attempts.append(attempt(outcome, name))
            if outcome == "deferred":
                limited_until[name], limits_to_come = now + draw.randint(1, 50), limits_to_come - 1
            failures = sum(each.outcome == "failed" for each in attempts)
            is_spent = not yet_to_try(profiles, past.after_failure_of(name))
            if outcome == "done" or (outcome == "failed" and is_spent and failures >= MAX_ATTEMPTS):
                break
        else:
            pytest.fail(f"{profiles} never finished or parked it: {attempts}")


@pytest.mark.parametrize(
    ("agents", "words"),
    [
        ([SMALL], "only-checked"),
        ([LARGE, LARGE], "Two agents"),
        ([Profile(name="a")], "needs `with`"),
        ([Profile(name="a", driver="claude", command=("x",))], "needs `with`"),
        ([Profile(name="a", driver="clod")], "no driver"),
    ],
)
def test_a_list_that_cannot_work_is_refused(agents, words):
    with pytest.raises(BadInput, match=words):
        Config(agents=agents)
