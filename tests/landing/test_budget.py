"""The budget holds, what was spent is on record, and the next run goes on from stopped work."""

import json

import pytest

from tests.harness import eventually
from tests.landing.night import LOG, WRITE, once, result, together, until


def costing(dollars, work=WRITE):
    return f"""{LOG}; {work}; {result(json.dumps({"cost_usd": dollars}))}"""


def reported(night):
    return json.loads(night.warp("report", "--json"))["spent"]["cost_usd"]


MENDED_BY_THE_THIRD = "[ ! -e a.txt ] || [ $(wc -l < a.txt) = 3 ]"


def test_no_repair_starts_past_the_limit_and_the_next_run_makes_it(night, repo):
    night.add("a", "b")

    summary = night.run(costing(4), verify=MENDED_BY_THE_THIRD, max_cost=5)
    assert (summary.ok, summary.ended, reported(night)) == (True, "max_cost", 8)
    [stopped] = night.attempts("a")
    assert (stopped.outcome, stopped.stopped_by) == ("returned", "max_cost")

    assert night.run(costing(4), verify=MENDED_BY_THE_THIRD).ok
    assert night.lines() == ["a", "a verify", "a verify", "b"]
    assert repo.landed() == ["a", "b"]


def test_without_land_the_next_run_makes_the_stopped_repair_too(night):
    night.add("a")
    agent = costing(4, f'{WRITE}; echo $WARP_EARLIER_WORK >> "$HERE/earlier"')
    options = {"land": None, "verify": MENDED_BY_THE_THIRD, "repairs": 2}

    assert night.run(agent, max_cost=5, **options).ended == "max_cost"
    assert night.run(agent, **options).ok
    assert (night.lines(), night.lines("earlier")) == (["a", "a verify", "a verify"], list("011"))


def test_a_repair_waits_for_agents_that_have_yet_to_say_what_they_spent(night):
    night.add(*"abcdefgh")
    go = '[ -e "$HERE/go" ]'
    agent = costing(10, f"{together(4)}; [ $WARP_TICKET = a ] || {until(go)}; touch bad")
    check = '[ ! -e bad ] || { echo >> "$HERE/failed"; exit 1; }'
    run = night.begin(agent, jobs=4, verify=check, max_cost=40)
    eventually(lambda: len(night.lines("failed")) == 2)
    night.touch("go")

    assert run.result(60).spent["cost_usd"] == reported(night) == 40
    assert sorted(night.lines()) == list("abcd")


@pytest.mark.parametrize(
    ("field", "limit"), [("cost_usd", "max_cost"), ("tokens_used", "max_tokens")]
)
def test_a_command_that_shows_its_spending_is_stopped_and_goes_on_later(night, repo, field, limit):
    night.add("a")
    agent = f"""{WRITE}; ! {once("spend")} || {{ {result(json.dumps({field: 6}))}; sleep 600; }}"""

    summary = night.run(agent, **{limit: 5})
    assert (summary.ended, summary.spent[field], repo.landed()) == (limit, 6, [])

    assert night.run(agent).ok
    assert (night.outcomes("a"), repo.read("a.txt")) == (["returned", "done"], "a\na")


def test_finished_work_lands_though_it_used_up_the_budget(night, repo):
    night.add("a", "b")
    assert night.run(costing(5), max_cost=5).ended == "max_cost"
    assert repo.landed() == ["a"]


def test_a_ticket_is_parked_at_its_own_limit_until_it_is_reopened(night, repo):
    night.add("a", "b")
    options = {"verify": MENDED_BY_THE_THIRD, "max_ticket_cost": 7}

    night.run(costing(4), **options)
    assert (night.queue.show("a").status, repo.landed()) == ("parked", ["b"])
    assert "--max-ticket-cost" in night.warp("report")

    night.warp("reopen", "a")
    assert night.run(costing(4), **options).ok
    assert (night.lines(), repo.landed()) == (["a", "a verify", "b", "a verify"], ["b", "a"])


def test_a_tickets_limit_counts_its_earlier_attempts(night):
    night.queue.set(max_attempts=9, retry_after=0)
    night.add("a")

    night.run(f"{costing(4)}; exit 1", max_ticket_cost=7)
    assert (night.lines(), night.queue.show("a").status) == (["a", "a"], "parked")


def test_a_reviewer_is_paid_from_the_same_budget(night, repo):
    night.add(*"abc")
    review = (
        f"""echo >> "$HERE/reviews"; {result('{"cost_usd": 3}')}; [ $(cat ?.txt | wc -l) = 3 ]"""
    )

    summary = night.run(costing(1), review=review, max_cost=5)

    assert (summary.spent["cost_usd"], reported(night)) == (5, 5)
    assert (night.lines(), len(night.lines("reviews"))) == (["a", "a review"], 1)


@pytest.mark.parametrize(("max_tokens", "landed"), [(None, ["a"]), (10**9, ["a", "b"])])
def test_an_agent_whose_cost_is_unknown_needs_a_limit_in_tokens(night, repo, max_tokens, landed):
    night.add("a", "b")
    agent = f"""{WRITE}; {result('{"tokens_used": 2700000}')}"""

    summary = night.run(agent, max_cost=1, max_tokens=max_tokens)

    assert repo.landed() == landed
    assert any("--max-tokens" in each for each in summary.problems) == (max_tokens is None)


def test_a_cost_given_to_warp_complete_is_counted_once(night):
    night.add("a")
    agent = f'{WRITE}; [ -n "$WARP_REPAIR" ] || warp complete "$WARP_TICKET" --cost-usd 4'

    assert night.run(agent, verify="[ ! -e a.txt ] || [ $(wc -l < a.txt) = 2 ]").ok
    assert (night.attempts("a")[0].repairs, reported(night)) == (("verify",), 4)


@pytest.mark.parametrize("when", ["in the check", "as it is ended"])
def test_kill_9_loses_no_cost(night, when):
    night.queue.set(max_attempts=2)
    night.add("a")
    seven, stall = result('{"cost_usd": 7}'), 'touch "$HERE/at"; sleep 600'
    agent, check = f"{WRITE}; {seven}", f"[ ! -e a.txt ] || {{ {stall}; }}"
    if when == "as it is ended":
        agent = f'end() {{ {seven}; touch "$HERE/ended"; exit; }}; trap end TERM; {stall} & wait'
    words = ("run", "--land", "night", "--verify", check, "--", "sh", "-c", agent)
    with night.shell.start(*words) as run:
        eventually((night.folder / "at").exists, 60)
        run.kill()
    if when == "as it is ended":
        eventually((night.folder / "ended").exists)

    assert night.run(WRITE).ok
    assert reported(night) == 7


def test_a_cost_given_to_warp_complete_counts_though_the_agent_times_out(night):
    night.add("a")
    warp = night.shell.programs / "warp"
    run = night.begin(f'{warp} complete --cost-usd 7; touch "$HERE/said"; sleep 600', timeout=500)
    eventually((night.folder / "said").exists, 60)
    night.clock.ahead += 501

    assert run.result(60).spent["cost_usd"] == reported(night) == 7
