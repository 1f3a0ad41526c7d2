"""`--review-with`, with each real program as the author and as the reviewer."""

import json
import shlex

import pytest

from tests.programs.project import asked_for, assert_spending_agrees

every_program = pytest.mark.parametrize("program", ["claude", "codex"])


def verdict(status, reason="It is all there."):
    block = json.dumps({"status": status, "reason": reason})
    return "@say " + shlex.quote(f"Read it.\\n```warp\\n{block}\\n```")


@every_program
def test_a_rejection_is_repaired_and_the_reviewer_changes_nothing(project, provider, program):
    rules = {"CLAUDE.md": "@rules.md\n", "AGENTS.md": "Be strict.\n", "rules.md": "Be strict.\n"}
    project.commit(rules | {".gitignore": "ignored\nCLAUDE.local.md\nAGENTS.override.md\n"})
    everywhere = "AGENTS.md AGENTS.override.md CLAUDE.local.md rules.md"
    work = [f"@sh 'touch ignored; echo Be lax. | tee {everywhere}'", "@write a.txt half"]
    first = ["@review +half", verdict("reject", "The other part is missing.")]
    second = ["@review +whole", "@sh 'touch extra ignored; echo no > a.txt'", verdict("approve")]
    project.epic("e", {"a": [*work, "@then", "@write a.txt whole", *first, *second]})

    project.run(
        program, "--review-with", program, "--review", "true", verify="! ls extra && ! ls ignored"
    )

    [attempt] = project.attempts("a")
    assert (attempt["outcome"], attempt["repairs"]) == ("done", ["review"])
    prompts = [asked_for(entry.request)[-1] for entry in provider.meter]
    assert any("To repair" in it and "The other part is missing." in it for it in prompts)
    review = "".join(block.text for block in provider.meter[-1].request.blocks)
    assert review.count("Be strict.") > review.count("-Be strict.")
    assert review.count("Be lax.") == review.count("+Be lax.") + 1  # once in the ticket
    assert project.git("show", "night:a.txt") == "whole"
    assert project.git("diff", "--name-only", "main", "night").split() == [
        "AGENTS.md",
        "a.txt",
        "rules.md",
    ]
    assert_spending_agrees(project, program)


@every_program
def test_no_verdict_approves_nothing_and_a_review_stops_at_the_budget(project, provider, program):
    silent = ["@review nothing-to-do", "@say 'It looks fine.'"]
    costly = ["@review +b", *["@sh 'sleep 0.3' 8000"] * 8, verdict("approve")]
    nothing = "@say " + shlex.quote('```warp\\n{"no_change": "nothing-to-do"}\\n```')
    project.epic("e", {"a": [nothing, *silent], "b": ["@write b.txt b", *costly]})

    project.run(program, "--review-with", program, "--max-cost", "1", expect=None)

    [asked], [stopped] = project.attempts("a"), project.attempts("b")
    assert (asked["outcome"], asked["repairs"]) == ("asked", [])
    assert "The reviewer gave no verdict" in asked["question"]
    assert any("gives your verdict" in asked_for(it.request)[-1] for it in provider.meter)
    assert (stopped["outcome"], stopped["stopped_by"]) == ("returned", "max_cost")
    assert project.git("rev-parse", "night") == project.git("rev-parse", "main")
    assert_spending_agrees(project, program)
