"""What a command cannot reach, and what a run says when it can."""

import json
import shlex

import pytest

from dispatcher.run.config import Config
from dispatcher.run.sandbox.credentials import without_credentials
from events.errors import BadInput
from tests.drivers.test_run import PLAIN_AGENT
from tests.sandbox.dummies import USERS, Dummies

WRITE = "echo a > a.txt"


@pytest.mark.parametrize(
    ("sandbox", "user"), [("on", "root"), ("on", "ordinary"), ("off", "ordinary")]
)
def test_neither_an_agent_nor_its_check_reaches_the_users_things(machine, sandbox, user):
    machine.user = USERS[user]
    with Dummies(machine.home, machine.repo.folder, machine.environment) as dummies:
        agent = f"printf %s {shlex.quote(dummies.script())} > probe.sh; sh probe.sh agent"

        machine.run(agent, verify="test ! -e probe.sh || sh probe.sh check", sandbox=sandbox)

        expected = dummies.everything if sandbox == "off" else set()
        assert dummies.reached("agent") == expected
        assert dummies.reached("check") == expected


def test_set_up_hooks_and_a_reviewer_are_confined_but_on_done_is_not(machine):
    def leave(name):
        return f"touch {machine.home}/left-{name}"

    machine.repo.hook("pre-commit", f"{leave('hook')}; echo the hook ran")
    stages = ("--setup", leave("setup"), "--review", leave("review"), "--on-done", leave("on-done"))

    machine.run(WRITE, *stages)

    assert [file.name for file in machine.home.glob("left-*")] == ["left-on-done"]
    assert "the hook ran" in machine.logs()


def test_one_job_does_not_see_anothers_worktree(machine):
    machine.run('ls "$PWD/.." > beside.txt')

    beside = machine.repo.read("beside.txt").split()
    assert "0" in beside
    assert not {"0.lock", "0.occupant", "0.setup", "repository"} & set(beside)


def test_without_land_the_checkout_is_writable_but_for_its_git_folder(machine):
    (machine.repo.folder / ".env").write_text("A=dummy-secret\n")
    tries = ("git config core.pager evil", "touch .git/hooks/new", "mv .git old", "cat .env")

    machine.run(
        f"{WRITE}; git status -s > seen; "
        + "; ".join(f"{it} && exit 9" for it in tries)
        + "; true",
        land=False,
    )

    assert "a.txt" in (machine.repo.folder / "seen").read_text()


def test_a_tip_that_fails_in_the_sandbox_says_what_was_withheld_and_the_settings_mend_it(machine):
    (machine.repo.folder / ".env").write_text("A=1\n")
    (machine.home / "out").mkdir()
    machine.environment["DEPLOY_TOKEN"] = "dummy-secret"
    check = f'cat {machine.repo.folder}/.env && test "$DEPLOY_TOKEN" && touch ~/out/made'

    said = machine.run(WRITE, verify=check, expect=1)
    machine.run(
        WRITE,
        *("--sandbox-read", ".env", "--sandbox-env", "DEPLOY_TOKEN", "--sandbox-write", "~/out"),
        verify=check,
    )

    assert all(word in said for word in (" .env", "DEPLOY_TOKEN", "--sandbox-env NAME"))
    assert "dummy-secret" not in said
    assert (machine.home / "out/made").exists()


def test_where_bubblewrap_fails_auto_goes_on_and_says_so_and_on_refuses(machine):
    machine.put_on_path(machine.program("bin/bwrap", "echo No permissions >&2; exit 1").parent)

    refusal = machine.run(WRITE, expect=2)
    said = machine.warp("run", "--until-empty", "--with", "acp", "--", *PLAIN_AGENT)

    assert "--sandbox on cannot be kept" in refusal
    assert machine.show()["status"] == "done"
    for text in (said, machine.warp("report"), machine.warp("doctor", expect=None)):
        assert "not confined: bubblewrap does not work here (No permissions)" in text


def test_doctor_says_what_a_run_would_withhold(machine):
    (machine.repo.folder / ".env").write_text("A=1\n")
    machine.environment["DEPLOY_TOKEN"] = "dummy-secret"

    checks = json.loads(machine.warp("doctor", "--json", expect=None))["checks"]

    [check] = [each for each in checks if each["name"] == "sandbox"]
    assert check["status"] == "ok"
    assert ".env and the variables DEPLOY_TOKEN." in check["hint"]


def test_a_path_that_does_not_exist_is_refused(machine):
    assert "nonesuch, which does not" in machine.run(WRITE, "--sandbox-write", "nonesuch", expect=2)


@pytest.mark.parametrize(
    "given",
    [
        {"sandbox": "yes"},
        {"sandbox_read": "/data"},
        {"sandbox_write": [""]},
        {"sandbox_env": ["A=1"]},
    ],
)
def test_bad_settings_are_refused(given):
    with pytest.raises(BadInput, match="sandbox"):
        Config(**given)


@pytest.mark.parametrize(
    ("settings", "rest"),
    [
        (
            "registry=https://r.invalid/\n//r.invalid/:_authToken=x\n",
            "registry=https://r.invalid/\n",
        ),
        ("index-url = https://me:x@r.invalid/simple\n", "index-url = https://r.invalid/simple\n"),
        ('[url "https://x@r.invalid/"]\n', '[url "https://r.invalid/"]\n'),
        ("[http]\n\textraHeader = Authorization: x\n", "[http]\n"),
        ('a = { name = "n", password = "x" }\nsigning.password=x\n', ""),
        ('[credential]\nhelper = store\n[url "ssh://git@r.invalid/"]\nsigningKey = k\n', None),
    ],
)
def test_settings_are_shown_without_their_credentials(settings, rest):
    assert without_credentials(settings) == (settings if rest is None else rest)


def test_the_scripts_that_run_outside_it_are_not_shown(machine):
    notify, on_done = (machine.program(f"private/{it}.sh", "true") for it in ("notify", "done"))
    commands = ("--notify", notify, "--on-done", on_done)
    settings = '"$WARP_CHECKOUT"/.git/warp-last-runs/*'

    machine.run(f"ls ~/private/* {settings} > a.txt || true", *commands)

    assert machine.repo.read("a.txt") == ""


def test_landing_on_the_checked_out_branch_runs_no_hook_in_the_checkout(machine):
    machine.repo.git("checkout", "-b", "night")
    machine.repo.hook("post-merge", "sh install.sh")

    machine.run(f"echo 'touch {machine.home}/left' > install.sh")

    assert (machine.repo.folder / "install.sh").exists()
    assert not (machine.home / "left").exists()


def test_a_filter_or_merge_driver_is_said_to_run_outside_it(machine):
    for key in (
        "filter.strip.clean",
        "filter.strip.smudge",
        "merge.lock.driver",
        "filter.lfs.clean",
    ):
        machine.repo.git("config", key, "sh tool.sh")

    machine.run(WRITE)

    for text in (machine.warp("report"), machine.warp("doctor", expect=None)):
        assert "not confined: filter.strip, merge.lock." in " ".join(text.split())
