"""The budget with each real program, judged by the provider's own meter."""

import itertools

import pytest

from tests.harness import eventually
from tests.programs.project import Project, asked_for

every_program = pytest.mark.parametrize("program", ["claude", "codex"])
TALK = 8000  # tokens in each costly turn: $0.20 with Claude, and $0.40 with Codex
SLOW_TOOL = "sh pause.sh"  # it is also the check, so that every program may run it


@pytest.fixture(autouse=True)
def slow_tool(project):
    project.commit({"pause.sh": "sleep 0.4; ! grep -s wrong a.txt"})


def edits(ticket, count=6):
    return [f"@write {ticket}{number}.txt {number} {TALK}" for number in range(count)]


def tokens_of(entry):
    return sum(vars(entry.bill).values())


def turns_past(limit, meter, amount=lambda entry: entry.dollars()):
    """The turn that reaches the limit is one of them."""
    return sum(total >= limit for total in itertools.accumulate(map(amount, meter)))


def assert_spending_is_the_meter(project):
    spent, meter = project.spent(), project.provider.meter
    assert spent["cost_usd"] == pytest.approx(project.provider.dollars, abs=1e-4)
    assert spent["tokens_used"] == sum(map(tokens_of, meter))


def stops(project, ticket):
    return [(each["outcome"], each.get("stopped_by")) for each in project.attempts(ticket)]


def assert_it_goes_on(project, program, ticket="a"):
    """From its files, and in a conversation that holds every turn which was paid for."""
    paid = len(project.provider.meter)
    last_request = project.provider.meter[-1].request

    project.run(program, verify=SLOW_TOOL)

    done = project.attempts(ticket)[-1]
    assert (done["outcome"], done["context"]) == ("done", "resume")
    request = project.provider.meter[paid].request
    assert asked_for(request)[0] == asked_for(last_request)[0]
    assert results_in(request) >= results_in(last_request)
    assert project.git("show", f"night:{ticket}0.txt") == "0"


def results_in(request):
    return sum(block.kind == "result" for block in request.blocks)


@every_program
@pytest.mark.parametrize(("pause", "tool"), [(0, "edits"), (0.3, "commands")])
def test_a_first_try_is_stopped_at_the_turn_that_reaches_the_limit(
    project, provider, program, pause, tool
):
    provider.pause = pause
    commands = [f"@sh '{SLOW_TOOL}' {TALK}"] * 5
    project.epic("e", {"a": edits("a") if tool == "edits" else edits("a", 1) + commands})

    project.run(program, "--max-cost", "0.7", verify=SLOW_TOOL)

    assert stops(project, "a") == [("returned", "max_cost")]
    assert turns_past(0.7, provider.meter) == 1
    assert_spending_is_the_meter(project)


@pytest.mark.parametrize("pause", [0, 0.3], ids=["instant provider", "slow provider"])
def test_an_acp_agent_is_stopped_by_an_estimate_of_its_cost(project, provider, pause):
    """The protocol cannot hold a request back, so one may be cut off, and go uncounted."""
    provider.pause = pause
    project.epic("e", {"a": edits("a", 12)})

    project.run("claude-acp", "--max-cost", "0.7", verify=SLOW_TOOL)

    assert stops(project, "a") == [("returned", "max_cost")]
    assert turns_past(0.7, provider.meter) <= 3
    unknown = provider.dollars - project.spent()["cost_usd"]
    assert -1e-4 < unknown < provider.meter[-1].dollars() + 1e-4
    assert_it_goes_on(project, "claude-acp")


@every_program
def test_a_repair_is_stopped_and_the_next_run_goes_on_with_it(project, provider, program):
    repair = ["@then", *edits("a", 4), "@write a.txt right"]
    project.epic("e", {"a": ["@write a.txt wrong", *repair]})

    project.run(program, "--max-cost", "0.7", verify=SLOW_TOOL)

    assert stops(project, "a") == [("returned", "max_cost")]
    assert project.attempts("a")[0]["repairs"] == ["verify"]
    assert turns_past(0.7, provider.meter) == 1
    assert_it_goes_on(project, program)
    assert project.git("show", "night:a.txt") == "right"
    assert_spending_is_the_meter(project)


@every_program
def test_a_limit_on_tokens(project, provider, program):
    project.epic("e", {"a": edits("a")})

    project.run(program, "--max-tokens", "50000", verify=SLOW_TOOL)

    assert stops(project, "a") == [("returned", "max_tokens")]
    assert turns_past(50_000, provider.meter, tokens_of) == 1
    assert_it_goes_on(project, program)
    assert_spending_is_the_meter(project)


@every_program
def test_a_ticket_that_reaches_its_own_limit_is_parked(project, provider, program):
    project.epic("e", {"a": edits("a")})

    project.run(program, "--max-ticket-cost", "0.7", verify=SLOW_TOOL, expect=None)

    assert project.show("a")["status"] == "parked"
    assert turns_past(0.7, provider.meter) == 1
    project.warp("reopen", "a")
    assert_it_goes_on(project, program)
    assert_spending_is_the_meter(project)


@every_program
def test_four_jobs_pass_the_limit_by_a_turn_each(project, provider, program):
    """The first ticket is cheap, so the run sees room for four more."""
    provider.pause = 0.3
    project.epic("e", {"a": ["@write a.txt a"], **{name: edits(name, 20) for name in "bcd"}})
    project.epic("f", {"g": edits("g", 20)})

    project.run(program, "--jobs", "4", "--max-cost", "5", "--context", "fresh")

    assert [stops(project, name) for name in "bcdg"] == [[("returned", "max_cost")]] * 4
    assert 1 <= turns_past(5, provider.meter) <= 4
    assert_spending_is_the_meter(project)


@every_program
def test_what_was_spent_before_kill_9_counts_against_the_ticket(project, provider, program):
    project.commit({"wait.sh": "test -e a1.txt || exit 0; touch go; sleep 600"})
    project.epic("e", {"a": [*edits("a", 2), "@sh 'sh wait.sh'", *edits("b")]})
    run = project.start(program, "--max-ticket-cost", "1.5", verify="sh wait.sh")
    eventually(lambda: list(project.home.glob(".local/state/warp/worktrees/*/*/go")), seconds=90)
    run.kill()
    run.wait()
    project.commit({"wait.sh": "true"})
    project.git("branch", "--force", "night")

    project.run(program, "--max-ticket-cost", "1.5", verify="sh wait.sh", expect=None)

    assert stops(project, "a") == [("released", None), ("returned", "max_ticket_cost")]
    assert turns_past(1.5, provider.meter) == 1
    assert_spending_is_the_meter(project)


@pytest.mark.parametrize("program", ["claude", "codex", "claude-acp", "codex-acp"])
def test_an_answer_with_no_closing_block_is_asked_for_one(project, provider, program):
    project.epic("e", {"a": ["@write a.txt a", "@say 'That is it.'", "@then"]})

    project.run(program)

    [attempt] = project.attempts("a")
    assert (attempt["outcome"], attempt["repairs"]) == ("done", [])
    _, reminder = asked_for(provider.meter[-1].request)
    assert "```warp" in reminder
    assert project.git("show", "night:a.txt") == "a"


def test_a_model_with_no_known_price_stops_a_run_that_limits_its_cost(tmp_path, provider):
    with Project(tmp_path / "unpriced", provider, codex_model="home-grown") as project:
        project.epic("e", {"a": ["@sh 'touch a.txt'"], "b": ["@sh 'touch b.txt'"]})

        assert "--max-tokens" in project.run("codex", "--max-cost", "5", expect=1)

        assert (stops(project, "a"), stops(project, "b")) == ([("done", None)], [])
        assert project.spent()["tokens_used"] == sum(map(tokens_of, provider.meter))
