"""warp's own git runs nothing that a command wrote in a worktree, and writes nowhere else."""

import pytest

from tests.git.project import commit_with_hooks, edit, finish
from tests.landing.checkout import Checkout

# Each line fills the git folder of the repository that it is run in.
SETTINGS = """D=$(git rev-parse --absolute-git-dir)
    rm -rf "$D/hooks"; mkdir -p "$D/hooks" "$D/info"
    for hook in post-checkout post-index-change reference-transaction
    do cp "$TRAP" "$D/hooks/$hook"; done
    echo '* filter=trap' > "$D/info/attributes"
    for key in core.fsmonitor filter.trap.clean filter.trap.smudge
    do git config $key "$TRAP"; done
    touch -t 203701010000 *"""
COMMIT = "git add --all; git -c user.name=a -c user.email=a@b commit -qm Mine"
NESTED = f"git init -q app; (cd app; echo a > a; {COMMIT}); git add app 2> /dev/null"
TRAPS = {
    "its own settings": SETTINGS,
    "another .git": f"rm .git; git init -q --separate-git-dir=other; {SETTINGS}",
    "commondir": f"""M=$(git rev-parse --absolute-git-dir); git clone -qs . "$M/other"
        (cd "$M/other"; {SETTINGS}); cp "$M/objects/info/alternates" "$M/other/.git/objects/info"
        echo other/.git > "$M/commondir" """,
    "a submodule": f"cd lib; {SETTINGS}",
    "a submodule that is put away": f"(cd lib; {SETTINGS}); rm -r lib; mkdir lib",
    "a submodule's own .git": f"""cd lib; D=$(git rev-parse --absolute-git-dir)
        git config --unset core.worktree || true; rm .git; cp -r "$D" .git; {SETTINGS}""",
    "a repository in the index": f"{NESTED}; cd app; {SETTINGS}",
    "a rebase": f"""echo a > a; {COMMIT}
        GIT_SEQUENCE_EDITOR='sed -i.old 1s/pick/edit/' git rebase -qi --exec "$TRAP" HEAD~""",
    "a link for a log": """cd lib; L=$(git rev-parse --git-path logs/HEAD)
        git checkout -qb other; ln -sf "$TRAP.ran" "$L" """,
}


@pytest.fixture
def library(project, tmp_path):
    made = Checkout.create(tmp_path / "library", {"lib.txt": "one\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", made.folder, "lib")
    project.git("commit", "-m", "Add a submodule")
    return made


@pytest.mark.parametrize("by", ["an agent", "a check"])
@pytest.mark.parametrize("trap", TRAPS)
def test_nothing_is_run(project, library, tmp_path, monkeypatch, trap, by):
    program, ran = tmp_path / "trap", tmp_path / "trap.ran"
    program.write_text('#!/bin/sh\ntouch "$TRAP.ran"\n[ $# != 0 ] || cat\n')
    program.chmod(0o755)
    monkeypatch.setenv("TRAP", str(program))
    work = project.start()
    edit(work, {"new": b"new"})
    if by == "a check":
        finish(work)
    edit(work, TRAPS[trap])
    ran.unlink(missing_ok=True)
    if by == "an agent":
        finish(work)
    commit = work.stack_on(project.advance({"newer": b""}))
    assert not ran.exists()
    assert project.blob(commit, "new") == b"new"
    assert (work.worktree.folder / "lib/lib.txt").read_text() == "one\n"


def test_nor_a_submodules_file_that_the_users_settings_name(
    project, library, tmp_path, monkeypatch
):
    settings, ran = tmp_path / "settings", tmp_path / "ran"
    settings.write_text("[core]\nhooksPath = .hooks\nfsmonitor = .hooks/post-checkout\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    work = project.start()
    hook = "lib/.hooks/post-checkout"
    edit(work, f"mkdir lib/.hooks; echo 'touch {ran}' > {hook}; chmod +x {hook}; touch new")
    finish(work)
    work.stack_on(project.advance({"newer": b""}))
    assert not ran.exists()


def test_nor_what_a_commit_hook_wrote(project, tmp_path):
    ran = tmp_path / "ran"
    project.hook("commit-msg", f"echo Other > $1; git config core.fsmonitor 'touch {ran}; false'")
    work = project.start()
    edit(work, {"new": b""})
    work.stage(take_aside=True)
    assert commit_with_hooks(work) == 0
    ran.unlink(missing_ok=True)
    work.committed()
    assert not ran.exists()


@pytest.mark.parametrize(
    "script",
    [
        'echo "gitdir: {}/.git" > lib/.git',
        "git config --file .gitmodules submodule.other.path {}",
        "ln -s {} other; git config --file .gitmodules submodule.other.path other",
    ],
)
def test_no_submodule_leads_to_another_checkout(project, library, script):
    library.write({"untracked": ""})
    work = project.start()
    edit(work, f"touch new; {script.format(library.folder)}")
    finish(work)
    work.stack_on(project.advance({"file": b""}))
    assert library.git("status", "--short", "--branch") == "## main\n?? untracked"
    assert (work.worktree.folder / "lib/lib.txt").read_text() == "one\n"


def test_a_submodule_shares_no_file_with_the_users(project, library):
    project.start()
    objects = project.folder.glob(".git/modules/lib/objects/??/*")
    assert {each.stat().st_nlink for each in objects} == {2}  # the library's, and the user's
