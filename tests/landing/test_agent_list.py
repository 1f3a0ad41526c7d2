"""A list of agents shares a night's work."""

import json
import time

import pytest

from dispatcher.run.profiles import Profile
from tests.harness import eventually
from tests.landing.night import WRITE, once, result

SAY = 'echo "$WARP_PROFILE $WARP_TICKET" >> "$HERE/seen"'


def agent(name, script=WRITE, **options):
    return Profile(name=name, command=("sh", "-c", f"{SAY}; {script}", name), **options)


def limit(seconds=3600):
    return result(json.dumps({"retry_at": time.time() + seconds}))


def test_the_second_goes_on_from_the_kept_work_until_the_limit_has_passed(night, repo):
    night.add("a", "b")
    first = agent("first", f"echo first >> $WARP_TICKET.txt; ! {once('limit')} || {limit()}")
    night.begin(agents=[first, agent("second")], until_empty=False)
    eventually(lambda: len(repo.landed()) == 2 if repo.git("branch", "-l", "night") else 0, 60)
    assert repo.read("a.txt") == "first\na"
    assert "first is at a usage limit" in night.warp("why", "a")

    night.clock.ahead += 3601
    night.add("c")
    eventually(lambda: len(repo.landed()) == 3, 60)
    assert night.lines() == ["first a", "second a", "second b", "first c"]


def test_a_later_run_takes_over_a_ticket_that_rests_for_a_limit(night, repo):
    night.add("a")
    agents = [agent("first", f"{WRITE}; {limit()}"), agent("second")]
    night.run(agents=agents, max_tickets=1)

    assert night.run(agents=agents).ok
    assert (night.lines(), repo.read("a.txt")) == (["first a", "second a"], "a\na")


def test_a_ticket_that_one_fails_goes_to_the_next_at_once(night, repo):
    night.add("a")
    cost = result('{"cost_usd": 1}')
    agents = [agent("small", f"{cost}; touch bad", repairs=1), agent("large", f"{cost}; {WRITE}")]

    assert night.run(agents=agents, verify="test ! -e bad").ok

    assert (night.lines(), repo.files().count("bad")) == (["small a", "small a", "large a"], 0)
    figures = json.loads(night.warp("stats", "--json"))["agents"]
    assert [
        (it["profile"], it["landed"], it["repairs"], it["cost_per_landed"]) for it in figures
    ] == [
        ("large", 1, 0, 1),
        ("small", 0, 1, None),
    ]


def test_a_ticket_waits_for_the_agent_that_has_yet_to_try_it(night, repo):
    night.add("a")
    large = agent("large", f"! {once('limit')} || {{ {limit(600)}; exit; }}; {WRITE}")
    run = night.begin(agents=[agent("small", "exit 1"), large])
    night.hears("which is resting")
    night.queue.advance(seconds=601)
    night.clock.ahead += 601

    assert run.result(60).ok
    assert night.lines() == ["small a", "large a", "large a"]


def test_a_ticket_that_all_have_failed_is_parked(night):
    night.add("a")
    assert not night.run(agents=[agent("one", "exit 1"), agent("two", "exit 1")]).ok
    assert (night.lines(), night.queue.show("a").status) == (["one a", "two a"], "parked")


def test_an_answered_ticket_goes_back_to_its_own_agent(night):
    night.add("a")
    asks = result('{"question": "Which?"}')
    second = agent("second", f"! {once('ask')} || {asks}; {WRITE}")
    night.run(agents=[agent("first", limit(0.1)), second])
    night.warp("reopen", "a", "--note", "That one.")

    assert night.run(agents=[agent("first"), second]).ok
    assert night.lines()[-2:] == ["second a", "second a"]


def test_rejected_work_goes_to_another_agent(night):
    night.add("a")
    agents = [agent("first"), agent("second")]
    night.run(agents=agents)
    night.warp("reject", "a", "--note", "Not so.")

    assert night.run(agents=agents).ok
    assert night.lines() == ["first a", "second a"]


@pytest.mark.parametrize("how", ["cannot start", "keeps failing"])
def test_the_others_go_on_without_a_broken_agent(night, repo, how):
    night.add(*"abcde")
    broken = night.folder / "broken"
    broken.write_text("#!/no/such/shell\n" if how == "cannot start" else "#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)

    run = night.begin(agents=[Profile(name="first", command=(str(broken),)), agent("second")])

    night.hurry(run)
    assert sorted(repo.landed()) == list("abcde")
    assert sum(each.profile == "first" for id in "abcde" for each in night.attempts(id)) < 5


def test_each_agent_has_a_context_of_its_own(night):
    night.queue.add("e", epic=True)
    for ticket in "abc":
        night.queue.add(ticket, parent="e")
    look = 'echo "$WARP_WARM $(ls "$WARP_CONTEXT_DIR")" >> "$HERE/warm"'
    script = f'{look}; touch "$WARP_CONTEXT_DIR/$WARP_PROFILE"; {WRITE}'
    first = agent("first", f"[ $WARP_TICKET != b ] || {{ {limit()}; exit; }}; {script}")

    assert night.run(agents=[first, agent("second", script)]).ok
    assert night.lines("warm") == ["0", "0", "1 second"]
