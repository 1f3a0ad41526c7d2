"""A list of agents shares a night's work."""

import json
import time

import pytest

from dispatcher import BadInput, Profile, Runtime
from tests.harness import eventually
from tests.landing.night import WRITE, once, result, together

SAY = 'echo "$WARP_PROFILE $WARP_TICKET" >> "$HERE/seen"'


def agent(name, script=WRITE, **options):
    return Profile(name=name, command=("sh", "-c", f"{SAY}; {script}"), **options)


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


def test_a_failure_is_no_problem_once_the_next_agent_has_asked(night):
    night.add("a")
    assert night.run(agents=[agent("one", "exit 1"), agent("two", result('{"question": "?"}'))]).ok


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


def test_a_runtime_takes_a_list_in_which_one_script_is_two_agents(night, repo):
    night.add("a")
    script = ["sh", "-c", f"{SAY}; {WRITE}; [ $WARP_PROFILE = large ] || {limit()}"]
    agents = [Profile(name=name, command=script) for name in ("small", "large")]
    runtime = Runtime(agents=agents, land="night", verify="true", until_empty=True, duration=60)
    runtime.spawn("job")

    assert runtime.run().ended == "empty"
    assert (night.lines(), repo.read("a.txt")) == (["small a", "large a"], "a\na")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (lambda: {"agents": [{"name": "a"}]}, "a list of Profile"),
        (lambda: {"agents": [Profile(name="a", command="./agent.sh")]}, "a list of words"),
        (lambda: {"agents": [agent("a")], "driver": "codex"}, "both say who works"),
        (lambda: {"jobs": 2}, "The nearest is workers"),
    ],
)
def test_a_runtime_says_what_is_wrong_with_its_options(options, words):
    with pytest.raises(BadInput, match=words):
        Runtime(**options())


@pytest.mark.parametrize("land", ["night", None])
def test_a_check_that_is_unavailable_is_waited_for_before_an_agent_is_chosen(night, land):
    night.add("a")
    night.warp("edit", "a", "--check", f"! {once('away')} || exit 75; test -e a.txt")
    agents = [agent("small", only_checked=True), agent("large")]

    assert night.hurry(night.begin(agents=agents, land=land)).ok
    assert night.lines() == ["small a"]


def test_tickets_are_not_claimed_over_and_over_while_their_agent_is_on_trial(night):
    night.add(*"ab")
    both = f"{together(2)}; [ $(wc -l < $HERE/seen) -gt 2 ] || exit 75; sleep 600"
    night.begin(agents=[agent("small", only_checked=True), agent("large", both)], jobs=2)

    def rests():
        attempts = (*night.attempts("a"), *night.attempts("b"))
        return [it.retry_at - it.ended_at for it in attempts if not it.profile]

    eventually(lambda: max(rests(), default=0) > 30_000, 20)
