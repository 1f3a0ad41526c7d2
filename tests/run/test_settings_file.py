"""warp.toml: what it may hold, --save, and accepting one that came with a clone."""

import contextlib
import json
import os
import pty
import subprocess
import sys
import tomllib

import click
import pytest

from dispatcher.cli import run as run_command
from dispatcher.cli.settings_file import key_of
from dispatcher.run.settings.suggestion import suggestion
from events.errors import BadInput
from tests.landing.checkout import ISOLATED, Checkout

AGENT = '[[agents]]\ncommand = ["true"]\n'
NOT_SAVED = {"redo-missing", "accept-missing"}
ABOUT_THE_COMMAND = {"config", "save", "trust", "json"}
SAMPLES = {
    "redis-url": "redis://localhost:1/2",
    "map-status": "Ready for dev=open",
    "map-column": "Summary=title",
    "timeout": "90m",
    "verify-timeout": "1.5",
    "for": "8h",
    "lease": "2m",
    "review-with": "codex",
}
OPTIONS = [each for each in run_command.run.params if isinstance(each, click.Option)]


class Started(Exception):
    pass


@pytest.fixture
def repo(tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    for name in [name for name in os.environ if name.startswith("WARP_")]:
        monkeypatch.delenv(name)
    made = Checkout.create(tmp_path / "repo", {"docs/plan.md": "- [ ] One\n"})
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture
def warp_run(repo, monkeypatch):
    """Gives what a run would start with, in place of starting it."""

    @contextlib.contextmanager
    def jobs(words, identity, filters, config):
        reading = {name: getattr(config.reading, name) for name in config.reading.__struct_fields__}
        fields = {name: getattr(config, name) for name in config.__struct_fields__}
        fields |= reading | {
            "words": words,
            "identity": (identity.agent, identity.loop, identity.scope),
            "filters": filters,
        }
        raise Started({k: v for k, v in fields.items() if k not in ("reading", "now")})
        yield

    def warp_run(*words):
        monkeypatch.setattr(sys, "argv", ["warp", "run", *words])
        try:
            return run_command.run.main(list(words), standalone_mode=False)
        except Started as started:
            return started.args[0]

    monkeypatch.setattr("dispatcher.run.jobs.jobs", jobs)
    monkeypatch.setattr(run_command, "make_store_for", lambda _: None)
    return warp_run


def words_for(option):
    key = key_of(option)
    if option.is_flag:
        return [f"--{key}"]
    if isinstance(option.type, click.Choice):
        return [f"--{key}", option.type.choices[1]]
    is_number = option.type.name.startswith(("int", "float"))
    return [f"--{key}", SAMPLES.get(key, "3" if is_number else 'it\'s "x"')]


@pytest.mark.parametrize(
    "option", [it for it in OPTIONS if key_of(it) not in ABOUT_THE_COMMAND], ids=key_of
)
def test_every_flag_is_saved_or_refused_by_name(repo, warp_run, option):
    key, flag = key_of(option), words_for(option)
    base = "" if key == "worker-dir" else 'land = "a"\nverify = "b"\nsetup = "c"\n'
    repo.write({"warp.toml": base + AGENT})
    plain, typed = warp_run(), warp_run(*flag)
    assert typed != plain
    if key in NOT_SAVED:
        with pytest.raises(BadInput, match=f"--{key} is for one command"):
            warp_run(*flag, "--save")
        return

    assert warp_run(*flag, "--save") == 0

    if key == "with":
        assert [each.driver for each in warp_run()["agents"]] == [typed["driver"]]
    else:
        assert warp_run() == typed
    if option.is_flag:
        assert warp_run(f"--no-{key}") != typed


def test_saving_keeps_comments_and_puts_settings_above_the_agents(repo, warp_run):
    text = '# Ours\njobs = 2  # two cores\n\n[[agents]]  # cheap\nwith = "claude"\n'
    repo.write({"warp.toml": text})

    warp_run("--jobs", "4", "--max-cost", "40", "--save")

    saved = (repo.folder / "warp.toml").read_text()
    assert tomllib.loads(saved) == {"jobs": 4, "max-cost": 40, "agents": [{"with": "claude"}]}
    assert all(comment in saved for comment in ("# Ours", "# two cores", "# cheap"))


def test_an_agent_on_the_command_line_takes_the_place_of_the_list(repo, warp_run):
    warp_run("--with", "claude", "--with", "codex", "--save")
    assert [each.name for each in warp_run()["agents"]] == ["claude", "codex"]
    assert warp_run("--", "true")["agents"] == ()

    warp_run("--with", "claude", "--save", "--", "--model", "haiku")
    assert [each.program for each in warp_run()["agents"]] == [("claude", ("--model", "haiku"))]


def test_paths_mean_the_same_from_any_folder(repo, warp_run):
    os.chdir("docs")
    warp_run("--backlog", "plan.md", "--save", "--", "./agent.sh")

    started = warp_run("--prompt", "prompt.txt")

    assert (started["backlog"], started["prompt"]) == (("docs/plan.md",), "docs/prompt.txt")
    assert (started["agents"][0].command, os.getcwd()) == (("docs/agent.sh",), str(repo.folder))


@pytest.mark.parametrize(
    "flag",
    [
        ("--redis-url", "redis://me:pw@localhost"),
        ("--redis-url", "unix:///s?password=pw"),
        ("--notify", "apprise mailto://me:pw@example.invalid"),
    ],
)
def test_a_password_is_not_saved(repo, warp_run, flag):
    with pytest.raises(BadInput, match="holds a URL with a password"):
        warp_run(*flag, "--save")
    assert not (repo.folder / "warp.toml").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_cost = 4", "no key 'max_cost'. The nearest is max-cost"),
        ('jobs = "4"', "jobs must be a whole number"),
        ("jobs = 0", "jobs: 0 is not in the range"),
        ('guard = "hard"', "guard: 'hard' is not one of 'on', 'strict', 'off'"),
        ('timeout = "soon"', "timeout: 'soon' is not a duration"),
        ("max-cost = -1", "--max-cost must be 0 or more"),
        ("redo-missing = true", "redo-missing is for one command only"),
        ("verify = make test", "not TOML"),
        ('[agents]\nwith = "claude"', "two pairs of brackets"),
        ('[[agents]]\nwith = "claude"\njobs = 4', "in agent 1, there is no key 'jobs'"),
        (
            '[[agents]]\ncommand = "./a.sh"',
            "in agent 1: Expected `array`, got `str` - at `command`",
        ),
        ('[[agents]]\nwith = "claude"\nonly-checked = true', "Every agent of the list"),
    ],
)
def test_an_error_names_the_file_the_key_and_what_is_allowed(repo, warp_run, text, words):
    repo.write({"warp.toml": text})
    with pytest.raises(BadInput) as caught:
        warp_run()
    assert caught.value.message.startswith("warp.toml: ")
    assert words in f"{caught.value.message} {caught.value.hint}"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read_and_saved(repo, warp_run, encoding):
    (repo.folder / "warp.toml").write_text(f'verify = "é"\n{AGENT}', encoding, newline="\r\n")
    warp_run("--max-cost", "2.5", "--save")
    assert (warp_run()["verify"], warp_run()["max_cost"]) == ("é", 2.5)


@pytest.fixture
def clone(repo, tmp_path):
    repo.commit({"warp.toml": 'notify = "touch ran"\n[[agents]]\ncommand = ["touch", "ran"]\n'})
    made = repo.clone(tmp_path / "clone")
    os.chdir(made.folder)
    return made


@pytest.mark.parametrize("accepting", [["--trust"], ["--config", "warp.toml"], ["--save"]])
def test_a_file_that_came_with_a_clone_is_accepted_once_for_each_checkout(
    clone, warp_run, accepting
):
    with pytest.raises(BadInput, match="may have come with a clone"):
        warp_run("--", "true")

    warp_run(*accepting)

    assert warp_run()["notify"] == "touch ran"
    clone.git("worktree", "add", "../other")
    os.chdir("../other")
    with pytest.raises(BadInput, match="may have come with a clone"):
        warp_run()


@pytest.mark.parametrize("trouble", ["GIT_LITERAL_PATHSPECS", "GIT_INDEX_FILE", "damaged index"])
def test_a_file_is_not_accepted_because_git_fails_to_list_it(clone, warp_run, monkeypatch, trouble):
    if trouble == "damaged index":
        clone.write({".git/index": "?"})
    else:
        monkeypatch.setenv(trouble, "1")
    with pytest.raises(BadInput, match="may have come with a clone"):
        warp_run()


@pytest.mark.parametrize(("answer", "is_accepted"), [("n", False), ("y", True)])
def test_a_terminal_shows_the_file_and_asks(clone, answer, is_accepted):
    ours, theirs = pty.openpty()
    words = [sys.executable, "-m", "dispatcher", "run", "--max-cost", "-1"]
    os.write(ours, f"{answer}\n".encode())
    subprocess.run(words, stdin=theirs, stdout=theirs, stderr=theirs, timeout=60)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)

    assert '| notify = "touch ran"' in shown
    assert ("must be 0 or more" in shown) == is_accepted
    assert not (clone.folder / "ran").exists()


@pytest.mark.parametrize(
    ("files", "verify", "setup"),
    [
        ({"package.json": json.dumps({"scripts": {"test": "jest"}}), "package-lock.json": ""},
         "npm test", "npm ci"),
        ({"Makefile": "test:\n\tgo test", "go.mod": ""}, "make test", None),
        ({"pyproject.toml": "[project]", "uv.lock": 'name = "pytest"'},
         "uv run pytest", "uv sync --all-extras"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test"}}'}, None, None),
    ],
)  # fmt: skip
def test_the_suggested_file_follows_the_projects_own(repo, files, verify, setup):
    repo.write(files)
    suggested = tomllib.loads(suggestion(repo.folder, ["claude", "codex"]))
    assert (suggested.get("verify"), suggested.get("setup")) == (verify, setup)
    assert [each["with"] for each in suggested["agents"]] == ["claude", "codex"]
