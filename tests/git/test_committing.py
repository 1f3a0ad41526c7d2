"""Hooks, signatures, and what an agent did to the plan."""

import subprocess

import psutil
import pytest

from dispatcher.git.changes import PlanEdit
from dispatcher.git.program import Obstructed
from dispatcher.git.repository import Repository
from tests.git.project import commit_with_hooks, edit, finish
from tests.harness import eventually


def staged_work(project):
    work = project.start()
    edit(work, {"f": b"rough\n"})
    work.stage(take_aside=True)
    return work


@pytest.mark.parametrize("then", ["true", "git add f"])
def test_a_formatter_passes_on_its_own_result(project, then):
    project.hook("pre-commit", f"grep -q neat f || {{ echo neat > f; {then}; exit 1; }}")
    work = staged_work(project)
    assert commit_with_hooks(work)
    assert work.restage()
    assert commit_with_hooks(work) == 0
    work.committed()
    assert project.blob(work.commit, "f") == b"neat\n"


def test_a_hook_that_only_refuses_has_changed_nothing(project):
    project.hook("pre-commit", "touch f; echo ticked > plan.md; exit 1")
    work = staged_work(project)
    assert commit_with_hooks(work)
    assert not work.restage()


def test_a_lost_identity_is_not_taken_for_a_hook(project):
    work = staged_work(project)
    project.git("config", "user.name", "")
    assert commit_with_hooks(work)
    with pytest.raises(Obstructed, match="whose name"):
        work.restage()


def test_a_hook_counts_if_git_would_run_it(project):
    project.git("config", "core.hooksPath", "elsewhere")
    project.hook("commit-msg", "true")
    repository = Repository(project.folder)
    assert repository.has_hook("commit-msg")
    assert not repository.has_hook("pre-commit")
    (project.folder / "elsewhere/commit-msg").chmod(0o644)
    assert not repository.has_hook("commit-msg")


def test_recent_subjects(project):
    tip = project.advance({"f": b""})
    assert Repository(project.folder).recent_subjects(tip) == ["By a person", "Start"]
    assert Repository(project.folder).recent_subjects(tip, 1) == ["By a person"]


@pytest.mark.parametrize("has_moved", [False, True])
def test_work_waits_as_finished_for_a_missing_key_and_lands_signed(project, tmp_path, has_moved):
    key, signers = tmp_path / "key", tmp_path / "signers"
    settings = {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key}
    for setting in (settings | {"gpg.ssh.allowedSignersFile": signers}).items():
        project.git("config", *setting)
    work = project.start()
    edit(work, "echo > f; git add f; git commit -qm Mine")
    work.stage(take_aside=True)
    assert commit_with_hooks(work) == 0
    work.committed()
    tip = project.advance({"g": b""}) if has_moved else work.base
    with pytest.raises(Obstructed, match="commits cannot be signed"):
        work.stack_on(tip)
    work.save()
    assert [each.finished for each in project.kept_work()] == [True]

    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    commit = work.stack_on(tip)
    assert project.git("show", "--no-patch", "--format=%G? %P %s", commit) == f"G {tip} The ticket"


def test_a_signer_that_hangs_is_ended_and_signing_can_be_switched_off(project, monkeypatch):
    monkeypatch.setattr("dispatcher.git.repository.SIGN_TIMEOUT", 0.5)
    project.hook("signer", 'echo $$ > "$0.pid"; exec sleep 60')
    signer = project.folder / ".git/hooks/signer"
    project.git("config", "gpg.program", signer)
    project.git("config", "commit.gpgSign", "true")
    work = project.start()
    edit(work, {"f": b""})
    finish(work)
    with pytest.raises(Obstructed, match="cannot be signed: no answer"):
        work.stack_on(work.base)
    pid = int(signer.with_suffix(".pid").read_text())
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
    project.git("config", "commit.gpgSign", "false")
    assert work.stack_on(work.base) == work.commit


@pytest.mark.parametrize("then", ["true", "git add --all; git commit -qm Mine"])
def test_edits_to_the_plan_are_reported_and_undone(project, then):
    project.advance({"tasks/old": b"\xe9\n\n"})
    work = project.start()
    edit(work, f"echo '- [ ] Two' >> plan.md; rm tasks/old; printf new > tasks/new; : > f; {then}")
    assert work.stage(take_aside=True).plan_edits == [
        PlanEdit(path="plan.md", before=b"- [ ] One\n", after=b"- [ ] One\n- [ ] Two\n"),
        PlanEdit(path="tasks/new", before=None, after=b"new"),
        PlanEdit(path="tasks/old", before=b"\xe9\n\n", after=None),
    ]
    assert work.stage(take_aside=True).plan_edits == []
    finish(work)
    assert project.git("diff", "--name-only", "HEAD", work.commit) == "f"
