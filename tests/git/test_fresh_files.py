"""A check sees what a fresh clone has, and links that would harm another checkout stay out."""

import itertools

import pytest

from tests.git.project import commit_with_hooks, edit, finish

CRLF = r"printf 'a\r\nb\r\n' | tee old > new"
LF = r"printf 'a\nb\n' | tee old > new"
CASES = {
    "text=auto": ("* text=auto", {}, CRLF),
    "eol=crlf": ("* text eol=crlf", {}, LF),
    "a clean filter": (
        "old filter=f\nnew filter=f",
        {"filter.f.clean": "tr A a"},
        r"printf 'A\nb\n' | tee old > new",
    ),
    "autocrlf=input": ("", {"core.autocrlf": "input"}, CRLF),
    "autocrlf=true": ("", {"core.autocrlf": "true"}, CRLF),
    "core.eol": ("* text", {"core.eol": "crlf"}, CRLF),
    "fileMode=false": ("", {"core.fileMode": "false"}, f"{LF}; chmod +x old new"),
    "symlinks=false": ("", {"core.symlinks": "false"}, "ln -s old new"),
    "permissions": ("", {}, f"{LF}; chmod 600 old new"),
    "new rules": ("", {}, "echo '* text eol=crlf' > .gitattributes"),
    "rules taken away": ("* text eol=crlf", {}, "rm .gitattributes"),
}


def files_in(folder):
    found = (each for each in folder.iterdir() if each.name != ".git")
    return {each.name: (each.lstat().st_mode, each.read_bytes()) for each in found}


def in_a_clone(project, commit):
    project.git("branch", "judged", commit)
    return files_in(project.clone(project.folder.with_name("clone"), "--branch=judged").folder)


@pytest.mark.parametrize(
    ("case", "way"),
    [
        *((case, "plainly") for case in CASES),
        *itertools.product(
            ["text=auto", "new rules", "rules taken away"], ["staged, with hooks", "on a newer tip"]
        ),
    ],
)
def test_a_check_sees_the_files_of_a_clone(project, case, way):
    rules, settings, script = CASES[case]
    tip = project.advance({".gitattributes": rules.encode(), "old": b"a\nb\n"})
    for setting in settings.items():
        project.git("config", *setting)
    work = project.start()
    edit(work, f"{script}; touch -t 203701010000 old")  # as if a second had passed
    if way == "staged, with hooks":
        edit(work, "git add --all")
        work.stage(take_aside=True)
        assert commit_with_hooks(work) == 0
        work.committed()
    else:
        finish(work)
    if way == "on a newer tip":
        tip = project.commit({"other": "c\n"})
    commit = work.stack_on(tip)
    assert files_in(work.worktree.folder) == in_a_clone(project, commit)


def test_a_used_worktree_follows_the_users_own_line_ends(project, tmp_path, monkeypatch):
    project.start().vacate()
    project.kill()
    (tmp_path / "settings").write_text("[core]\nautocrlf = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    assert (project.start().worktree.folder / "plan.md").read_bytes() == b"- [ ] One\r\n"


def test_the_tip_is_checked_without_what_the_work_did_to_it(project):
    tip = project.advance({".gitattributes": b"* text=auto", "old": b"a\nb\n"})
    work = project.start()
    edit(work, CRLF)
    assert files_in(work.check_out(tip)) == in_a_clone(project, tip)


def test_a_folder_whose_last_file_is_deleted_is_gone(project):
    project.advance({"folder/file": b""})
    work = project.start()
    work.worktree.ignored.before_agent()
    edit(work, {"folder/file": None})
    finish(work)
    assert not (work.check_out(work.commit) / "folder").exists()


def test_a_file_that_is_right_is_not_written_again(project):
    work = project.start()
    edit(work, "echo a > new; ln new ../as-written")
    finish(work)
    folder = work.check_out(work.commit)
    assert (folder / "new").samefile(folder.with_name("as-written"))


@pytest.mark.parametrize("then", ["true", "git add --all; git commit -qm Mine"])
def test_harmful_links_are_left_out_and_named(project, then):
    project.advance({".gitignore": b"node_modules/\nbuild/\n.venv\n", "lib/code": b"code"})
    project.write({"node_modules/pad/index.js": "mine"})
    work = project.start()
    folder = work.worktree.folder
    work.worktree.ignored.before_agent()
    edit(
        work,
        f"""mkdir src; ln -s {project.folder}/node_modules .; ln -s src build
        ln -s ../../up src/up; ln -s {folder}/plan.md absolute; ln -s ../{folder.name}/src back
        ln -s . here; ln -s here/.. chain; ln -s ../plan.md src/fine
        rm -r lib; ln -s {project.folder}/lib lib; {then}""",
    )
    refused = ["absolute", "back", "build", "chain", "lib", "node_modules", "src/up"]
    assert work.stage(take_aside=True).refused_links == refused
    finish(work)
    assert project.git("diff", "--name-only", "HEAD", work.commit).split() == ["here", "src/fine"]
    assert not any((work.check_out(work.commit) / path).is_symlink() for path in refused)
    assert (project.folder / "node_modules/pad/index.js").read_text() == "mine"
    assert (folder / "lib/code").read_text() == (project.folder / "lib/code").read_text() == "code"


def test_an_ignored_link_to_the_users_packages_is_hidden_from_checks(project):
    project.advance({".gitignore": b"node_modules\n"})
    project.write({"node_modules/pad": ""})
    work = project.start()
    work.worktree.ignored.before_agent()
    edit(work, f"ln -s {project.folder}/node_modules .; touch new")
    finish(work)
    assert work.hidden == ["node_modules"]


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("touch ':(odd' '*'", ["*", ":(odd", "file", "folder/file"]),
        ("rm -r folder; touch folder", ["file", "folder"]),
        ("rm file; mkdir file; touch file/new", ["file/new", "folder/file"]),
        ("mv folder moved; ln -s moved folder", ["file", "folder", "moved/file"]),
    ],
)
def test_files_and_folders_change_places(project, script, files):
    project.advance({"file": b"a", "folder/file": b"b"})
    work = project.start()
    edit(work, script)
    finish(work)
    assert project.files(work.commit) == [*files, "plan.md"]


@pytest.mark.parametrize("left_by", ["the check", "a person, later"])
def test_a_look_taken_ahead_lets_nothing_into_the_next_ticket(project, monkeypatch, left_by):
    work, mess = project.start(), "echo x > stray; echo x >> plan.md"
    worktree = work.worktree
    if left_by == "the check":
        edit(work, f"{mess}; echo stray >> {worktree.git_folder.path}/info/exclude")
    worktree.look_ahead(work.base)
    if left_by != "the check":
        worktree._looking_ahead[1].result()
        edit(work, mess)
        monkeypatch.setattr("dispatcher.git.worktree._LOOK_LASTS", 0)
    worktree.reset(work.base)
    assert files_in(worktree.folder) == in_a_clone(project, work.base)
