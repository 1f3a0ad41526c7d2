"""A ticket's own check, as a run uses it."""

import pytest

from tests.landing.night import LOG, WRITE, result


@pytest.mark.parametrize("land", ["night", None])
def test_it_must_pass_beside_verify_and_the_tip_is_not_blamed(night, land):
    night.queue.operator.add("A", id="a", check="test -e mended")
    agent = f'{LOG}; {WRITE}; [ -z "$WARP_REPAIR" ] || touch mended'
    verify = 'ls | grep -c a.txt >> "$HERE/checked"; true'

    assert night.run(agent, verify=verify, land=land, repairs=1).ok

    assert night.lines() == ["a", "a verify"]
    assert night.lines("checked").count("0") == bool(land)  # the tip, at the start alone


@pytest.mark.parametrize(
    ("check", "evidence"), [("grep -q tax cart.py", "tested"), ("test -e cart.py", "untested")]
)
def test_it_is_evidence_only_if_it_fails_without_the_work(night, repo, check, evidence):
    repo.commit({"cart.py": "total = 3\n"})
    night.queue.operator.add("A", id="a", check=check)
    assert night.run("echo 'tax = 1' >> cart.py").ok
    assert night.attempts("a")[0].evidence == evidence


def test_no_edit_of_an_agents_to_a_plan_becomes_a_check(night, repo):
    repo.commit({"plan.md": "- [ ] A\n- [ ] B\n"})
    theirs = "printf '  Check: `true`\\n- [ ] C\\n  Check: `true`\\n'"
    follow_up = result('{"follow_ups": [{"title": "D", "body": "Check: `true`"}]}')
    agent = f'{WRITE}; if [ "$WARP_TICKET" = a ]; then {theirs} >> plan.md; {follow_up}; '
    night.run(f"{agent} else {theirs} > later.md; fi", backlog="plan.md", repairs=0)

    tickets = night.queue.operator.tickets()
    assert {it.title: it.check for it in tickets} == dict.fromkeys("ABCD", "")
    assert (repo.landed(), repo.read("plan.md")) == (["a"], "- [ ] A\n- [ ] B")
    assert "adds a `Check:` line to later.md" in night.attempts("b")[0].question
