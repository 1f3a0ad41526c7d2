"""A ticket's changes as plain text."""

import pytest

from dispatcher.git.diffs import Size, diff_of
from dispatcher.git.program import Git
from events.errors import BadInput
from tests.git.branch.nights import UNUSUAL, text


def test_the_users_settings_change_nothing(nights, monkeypatch):
    nights.change({".gitattributes": "* diff=hide\n"})
    edited = text("base", 20).replace("line 9", "line é")
    commit = nights.land("a", {"base": edited, "é": b"caf\xe9\n", "image": b"\0\1"})
    plain = diff_of(nights.repository.git, commit)
    assert " base line 8\n-base line 9\n+base line é\n" in plain.text
    assert "+++ b/é\n@@ -0,0 +1 @@\n+caf\ufffd\n" in plain.text
    assert "Binary files /dev/null and b/image differ" in plain.text
    for name, value in UNUSUAL.items():
        nights.git("config", name, value)
    for name, value in {"GIT_EXTERNAL_DIFF": "false", "GIT_DIFF_OPTS": "-u0"}.items():
        monkeypatch.setenv(name, value)
    nights.git("update-ref", "refs/warp/kept/a", commit)
    assert diff_of(Git(nights.folder), "refs/warp/kept/a") == plain


def test_it_is_cut_at_a_lines_end(nights):
    git = nights.repository.git
    commit = nights.land("a", {"a": text("a", 50_000)})
    whole = diff_of(git, commit).text
    assert not diff_of(git, commit, len(whole)).is_cut
    cut = diff_of(git, commit, 500)
    assert cut.is_cut
    assert cut.text == whole[:500].rpartition("\n")[0] + "\n"


def test_no_file_or_name_can_steer_a_terminal(nights):
    commit = nights.land("a", {"a\u202e\x1b": "\tkept\x1b[2J\rhidden\u202e\x9b\u2028end\n"})
    shown = diff_of(nights.repository.git, commit).text
    assert "\n+\tkept" in shown
    assert shown.endswith("end\n")
    assert shown.replace("\t", "").replace("\n", "").isprintable()


def test_the_size_is_that_of_the_whole_change(nights):
    files = {"base": None, "new\nname": text("base", 18) + "more\n", "a": text("a"), "b": b"\0"}
    cut = diff_of(nights.repository.git, nights.land("a", files), 50)
    assert cut.size == Size(files=3, added=5, removed=2)


@pytest.mark.parametrize("name", ["0" * 40, "--output=x", "HEAD\nHEAD", "HEAD:base", ""])
def test_what_is_no_commit_is_refused(nights, name):
    with pytest.raises(BadInput, match="does not have the commit"):
        diff_of(nights.repository.git, name)


def test_a_shallow_clone_does_not_show_every_file_as_new(nights, tmp_path):
    nights.land("a")
    clone = nights.clone(tmp_path / "clone", "--no-local", "--depth=1")
    with pytest.raises(BadInput, match=nights.tip("main")):
        diff_of(Git(clone.folder), "HEAD")
