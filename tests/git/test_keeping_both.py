"""Conflicts in which both sides only insert lines."""

import pytest

from dispatcher.git.lock_files import is_lock_file
from tests.git.project import finish

MARKERS = b"<<<<<<< a\n||||||| b\n=======\n>>>>>>>>>>>>>> c\n"
LOG = {"log": b"a\n"}, {"log": b"a\nticket\n"}, {"log": b"a\ntip\n"}


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "both"),
    [
        (b"a\n", b"a\n\nf {\n}\n", b"a\n\ng {\n}\n", b"a\n\nf {\n}\n\ng {\n}\n"),
        (b"a\r\nz\r\n", b"a\r\nb\r\nz\r\n", b"a\r\nc\r\nz\r\n", b"a\r\nb\r\nc\r\nz\r\n"),
        (b"a", b"a\nb", b"a\nc", b"a\nb\nc"),
        (b"a\r\n", b"a\r\nb", b"a\r\nc\r\n", b"a\r\nb\r\nc"),
        (b"", b"\xe9\r\x0c\n", b"\xff\n", b"\xe9\r\x0c\n\xff\n"),
        (MARKERS, MARKERS + b"b\n", MARKERS + b"=======\n", MARKERS + b"b\n=======\n"),
    ],
    ids=["closing braces", "CRLF", "no last line end", "one line end", "not UTF-8", "markers"],
)
def test_both_insertions_are_kept_whole(project, base, ours, theirs, both):
    work, tip = project.race({"a b": base}, {"a b": theirs}, {"a b": ours})
    commit = work.stack_on(tip, keep_both=True)
    assert project.blob(commit, "a b") == (work.worktree.folder / "a b").read_bytes() == both
    assert work.kept_both == ["a b"]
    shown = ("show", "--no-patch", "--format=%an %ad %B")
    assert project.git(*shown, commit) == project.git(*shown, work.commit)
    assert project.git("rev-parse", f"{commit}^") == tip


def test_a_file_keeps_its_encoding_and_its_mode(project):
    def encoded(text):
        return {"log": text.encode("utf-16-le")}

    project.advance({".gitattributes": b"log working-tree-encoding=UTF-16LE\n"})
    work, _ = project.race(encoded("a\n"), encoded("a\né\n"), encoded("a\nb\n"))
    commit = work.stack_on(project.advance("chmod +x log"), keep_both=True)
    assert (work.worktree.folder / "log").read_text("utf-16-le") == "a\nb\né\n"
    assert project.git("ls-tree", commit, "log").startswith("100755")


@pytest.mark.parametrize(
    ("name", "base", "ours", "theirs"),
    [
        ("file", b"a\n", b"a\n\ndef f():\n  1\n", b"a\ndef f():\n  2\n"),
        ("file", b"a\n", b"b\n", b"a\nc\n"),
        ("file", None, b"b\n", b"c\n"),
        ("file", b"\0\n", b"\0\nb\n", b"\0\nc\n"),
        ("unmerged", b"a\n", b"a\nb\n", b"a\nc\n"),
        ("web/yarn.lock", b"a\n", b"a\nb\n", b"a\nc\n"),
    ],
    ids=["same first line", "changed line", "new file", "binary", "-merge", "lock file"],
)
def test_one_conflict_of_another_kind_makes_them_all_ordinary(project, name, base, ours, theirs):
    start = {".gitattributes": b"unmerged -merge\n"} | ({name: base} if base else {})
    work, tip = project.race(LOG[0] | start, LOG[1] | {name: theirs}, LOG[2] | {name: ours})
    assert work.stack_on(tip, keep_both=True) is None
    assert (work.conflicts, work.kept_both) == (sorted(["log", name]), [])


def test_after_a_failed_check_it_is_an_ordinary_conflict(project):
    work, tip = project.race(*LOG)
    assert work.stack_on(tip, keep_both=True)
    assert (work.stack_on(tip), work.conflicts, work.kept_both) == (None, ["log"], [])
    assert work.stack_on(tip, keep_both=True)
    assert (work.put_on(tip), work.kept_both) == (["log"], [])
    assert b"<<<<<<<" in (work.worktree.folder / "log").read_bytes()


def test_a_repair_and_a_later_attempt_are_spared_the_conflict(project):
    work, tip = project.race(*LOG)
    later = project.start()
    assert later.go_on_from(work.commit, keep_both=True) == work.put_on(tip, keep_both=True) == []
    for each in (work, later):
        finish(each)
        assert project.blob(each.stack_on(tip), "log") == b"a\ntip\nticket\n"
        assert each.kept_both == ["log"]


def test_lock_files_are_known_by_their_names():
    locks = ["Cargo.lock", "a/package-lock.json", "go.sum", ".terraform.lock.hcl", "bun.lockb"]
    others = ["lock.py", "file.lock.ts", "a.lock/notes.md", "package.json", "CHANGELOG.md"]
    assert list(filter(is_lock_file, locks + others)) == locks
