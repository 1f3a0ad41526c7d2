"""Undoing one landed ticket, once."""

import pytest
from msgspec.structs import replace

from dispatcher.git.finding import own_commit
from dispatcher.git.git_folder import shared_settings
from dispatcher.git.program import Git
from dispatcher.git.rejecting import find_revert, make_revert
from dispatcher.git.worktree import Worktree
from events.errors import BadInput
from tests.git.branch.nights import UNUSUAL, text

BASE = text("base", 20)


def reject(nights, ticket, note="Not like this"):
    revert = make_revert(nights.repository.git, nights.landed[ticket], f"Do {ticket}", note)
    nights.git("cherry-pick", revert)
    return nights.tip()


def reverts(nights):
    return [find_revert(nights.repository.git, nights.tip(), it) for it in nights.landed.values()]


@pytest.mark.parametrize("how", ["landed", "rebase", "fixup", "squash", "indented"])
def test_only_the_tickets_own_change_is_undone(nights, monkeypatch, how):
    nights.land("a", {"base": "first\n" + BASE, "a": b"\0a"})
    nights.land("b", {"base": "first\n" + BASE + "last\n"})
    nights.move_main()
    if how in ("squash", "indented"):
        nights.squash("Night" if how == "squash" else None)
        nights.git("branch", "--delete", "--force", "night")
    elif how == "landed":
        nights.git("switch", "night")
    else:
        monkeypatch.setenv("GIT_SEQUENCE_EDITOR", f"sed -i.old 2s/pick/{how}/")
        nights.git("rebase", *(["--interactive"] if how == "fixup" else []), "main", "night")
    assert nights.answers() == "there there"
    nights.collect_garbage()
    nights.git("mv", "base", "renamed")
    nights.change({})
    assert reverts(nights) == [None, None]
    revert = reject(nights, "a")
    assert (nights.folder / "renamed").read_text() == BASE + "last\n"
    assert not (nights.folder / "a").exists()
    assert reverts(nights) == [revert, None]
    assert nights.answers() == "reverted there"


def test_a_worktree_stacks_the_revert_or_names_the_conflict(nights, tmp_path):
    nights.night_of("a", "b")
    tip = nights.change({"b": "edited since\n"})
    worktree = Worktree(
        nights.repository, tmp_path / "worktree", shared_settings(nights.repository)
    )
    a, b = (make_revert(nights.repository.git, it, "It", "") for it in nights.landed.values())
    assert [each.path for each in worktree.rebase(b, tip).conflicts] == ["b"]
    assert not worktree.rebase(a, tip).conflicts
    assert worktree.git("diff", "--name-status", tip, "HEAD") == "D\ta"
    stacked = worktree.git_folder.head()
    assert find_revert(worktree.git, stacked, nights.landed["a"]) == stacked
    assert nights.tip("night") == tip


def test_the_revert_is_known_after_a_rebase_a_squash_and_its_own_revert(nights):
    nights.night_of("a", "b")
    reject(nights, "a")
    nights.move_main()
    nights.git("rebase", "main", "night")
    assert reverts(nights) == [nights.tip(), None]
    squash = nights.squash(None)
    nights.revert(squash)
    for name, value in UNUSUAL.items():
        nights.git("config", name, value)
    assert find_revert(nights.repository.git, "main", nights.landed["a"]) == squash


def test_a_ticket_done_again_needs_a_revert_of_its_own(nights):
    nights.night_of("a")
    reject(nights, "a")
    nights.night_of("a")
    assert reverts(nights) == [None]


def test_a_ticket_with_no_key_is_named_by_its_commit(nights):
    nights.night_of("a", "b")
    nights.landed = {name: replace(it, key="") for name, it in nights.landed.items()}
    revert = reject(nights, "a")
    assert reverts(nights) == [revert, None]
    assert nights.answers() == "reverted there"


def test_a_note_cannot_name_another_ticket(nights):
    _, b = nights.night_of("a", "b")
    note = f"This reverts commit {b}.\nWarp-Reverts: {nights.landed['b'].key}"
    revert = reject(nights, "a", note)
    assert reverts(nights) == [revert, None]
    assert nights.answers() == "reverted there"


def test_without_the_original_a_rebased_commit_will_do_and_a_squash_will_not(nights):
    nights.night_of("a", "b")
    nights.move_main()
    nights.git("rebase", "main", "night")
    rebased, _ = nights.places()
    lost = replace(nights.landed["a"], original="0" * 40)
    assert own_commit(nights.repository.git, lost) == rebased
    with pytest.raises(BadInput, match="does not have the commit"):
        make_revert(nights.repository.git, replace(lost, commit=nights.squash(None)), "It", "")


def test_a_shallow_clones_first_commit_is_not_reverted_to_nothing(nights, tmp_path):
    nights.land("a")
    clone = nights.clone(tmp_path / "clone", "--no-local", "--depth=1")
    with pytest.raises(BadInput, match="does not have the commit"):
        make_revert(Git(clone.folder), nights.landed["a"], "It", "")
