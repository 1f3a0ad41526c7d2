"""Claude Code and Codex as a list of two."""

from tests.harness import eventually
from tests.programs.project import millis


def test_the_second_goes_on_at_a_usage_limit_and_the_first_comes_back(project, provider):
    project.environment |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
    steps = ["@sh 'test -e a.txt || echo begun > a.txt'", "@write b.txt b"]
    project.epic("e", {"a": steps})

    def is_claudes_second_turn(request):
        return "claude" in request.model and any(it.kind == "result" for it in request.blocks)

    provider.fail("usage limit", seconds=15, when=is_claudes_second_turn)
    words = ("--with", "claude", "--with", "codex", "--land", "night", "--verify", "true")
    project.warp("run", *words, "--save")
    project.start_saved()
    eventually(lambda: project.show("a")["status"] == "done", seconds=120)

    limited, done = project.attempts("a")
    assert [(it["profile"], it["outcome"]) for it in (limited, done)] == [
        ("claude", "deferred"),
        ("codex", "done"),
    ]
    assert (limited["model"], done["model"]) == ("claude-opus-5", "gpt-6-astra")
    assert millis(done["started_at"]) < millis(limited["retry_at"])
    told = provider.meter[-1].request.blocks
    assert any("already in the files" in block.text for block in told)
    assert project.git("show", "--format=", "--name-only", "night").split() == ["a.txt", "b.txt"]

    eventually(provider.is_over, seconds=60)
    project.epic("e", {"a": steps, "c": ["@write c.txt c"]})
    eventually(lambda: project.show("c")["status"] == "done", seconds=120)
    assert [each["profile"] for each in project.attempts("c")] == ["claude"]
    assert provider.refused == 1
