"""The second night: where the branch came from, and starting it again."""

import subprocess

import pytest

from dispatcher.git import source
from dispatcher.git.branches import Obstructed, branch_named
from dispatcher.git.seen import Seen
from events.errors import BadInput
from tests.git.branch.nights import Nights, text


def make(nights, name="night"):
    """As a run makes the branch."""
    repository = nights.repository
    branch = branch_named(repository, name)
    start = source.start_of(repository, branch)
    source.remember(repository, branch, start.source)
    branch.move(None, start.commit)
    return branch


def standing(nights, branch):
    found = source.source_of(nights.repository, branch)
    return source.compare(nights.repository, branch, branch.tip(), found)


def type_in(nights, command):
    subprocess.run(command, shell=True, cwd=nights.folder, check=True, capture_output=True)


@pytest.fixture
def unmade(nights):
    nights.git("switch", "main")
    nights.git("branch", "--delete", "night")
    return nights


@pytest.fixture
def night(unmade):
    branch = make(unmade)
    unmade.git("switch", "night")
    unmade.night_of("a", "b")
    return branch


def test_a_deleted_branch_is_made_again_from_its_source(nights, night):
    tip = nights.move_main()
    nights.git("switch", "--create", "feature")
    nights.change({"feature": "x\n"})
    nights.git("branch", "--delete", "--force", "night")
    start = source.start_of(nights.repository, night)
    assert (start.commit, start.source.name) == (tip, "main")


def test_a_source_that_is_gone(unmade):
    unmade.git("switch", "--create", "feature")
    unmade.change({"feature": "x\n"})
    branch = make(unmade)
    unmade.git("switch", "main")
    unmade.git("branch", "--delete", "--force", "feature")
    assert source.source_of(unmade.repository, branch).name == "main"
    assert source.start_of(unmade.repository, branch).commit == unmade.tip("main")


def test_a_detached_head_gives_a_source_only_on_one_branchs_tip(unmade):
    unmade.git("switch", "--detach")
    branch = branch_named(unmade.repository, "night")
    assert source.start_of(unmade.repository, branch).source.name == "main"
    commit = unmade.change({"loose": "x\n"})
    assert source.start_of(unmade.repository, branch) == source.Start(commit=commit, source=None)


def test_a_branch_that_an_earlier_warp_made_follows_main(unmade):
    branch = branch_named(unmade.repository, "night")
    branch.move(None, unmade.tip())
    unmade.move_main()
    assert standing(unmade, branch).should_restart


def test_a_persons_own_branch_follows_main_only_when_told_to(nights):
    nights.move_main()
    branch = branch_named(nights.repository, "night")
    found = standing(nights, branch)
    assert (found.behind, found.unmerged, found.should_restart) == (1, [], False)
    type_in(nights, source.remember_command(branch, found.source))
    assert standing(nights, branch).should_restart


def test_the_main_branch_has_no_source(nights):
    nights.night_of("a")
    assert source.source_of(nights.repository, branch_named(nights.repository, "main")) is None


@pytest.mark.parametrize("how", ["merge", "squash", "cherry-pick"])
def test_a_merged_night_starts_again(nights, night, how):
    nights.change({"a": text("mended")})
    old = nights.tip()
    nights.move_main()
    if how == "squash":
        nights.squash()
    else:
        nights.git(how, "night" if how == "merge" else "main..night")
    nights.change({"b": None, "renamed": text("b")})
    found = standing(nights, night)
    assert found.should_restart
    restarted = source.restart(night, found, nights.seen)
    assert restarted.tip == night.tip() == nights.tip("main")
    nights.collect_garbage()
    assert nights.tip(restarted.old_ref) == old
    assert nights.answers("night") == "there there"
    assert not standing(nights, night).should_restart


@pytest.mark.parametrize("checked_out", ["main", "night"])
def test_a_night_that_is_not_all_merged(nights, night, checked_out):
    nights.move_main()
    nights.squash(what="night^")
    nights.git("switch", "night")
    nights.change({"mine": "x\n"}, "My own")
    nights.git("switch", checked_out)
    found = standing(nights, night)
    assert [commit.subject for commit in found.unmerged] == ["Do b", "My own"]
    assert (found.behind, found.should_restart) == (2, False)
    type_in(nights, found.afresh)
    assert night.tip() == nights.tip("main")


def test_a_rejected_ticket_does_not_keep_a_night_from_being_merged(nights, night):
    nights.revert("HEAD")
    nights.squash()
    source.restart(night, found := standing(nights, night), nights.seen)
    assert found.should_restart
    assert nights.answers("night") == "there reverted"


def test_a_revert_after_the_squash_is_not_merged(nights, night):
    nights.squash()
    nights.git("switch", "night")
    undo = nights.revert("HEAD")
    assert [commit.id for commit in standing(nights, night).unmerged] == [undo]


def test_a_branch_that_has_moved_since_is_left_alone(nights, night):
    nights.squash()
    found = standing(nights, night)
    nights.git("switch", "night")
    late = nights.land("late")
    with pytest.raises(Obstructed, match="has moved"):
        source.restart(night, found, nights.seen)
    assert night.tip() == late


@pytest.mark.parametrize("in_the_way", [None, "b", "secret"])
def test_a_checkout_keeps_its_edits_and_ignored_files(nights, night, in_the_way):
    old = night.tip()
    nights.squash()
    nights.change({"b": "anew\n", "secret": "theirs\n"})
    nights.git("switch", "night")
    nights.write({".git/info/exclude": "secret\n", in_the_way or "a": "mine\n"})
    if in_the_way:
        with pytest.raises(Obstructed, match="checked out"):
            source.restart(night, standing(nights, night), nights.seen)
    else:
        source.restart(night, standing(nights, night), nights.seen)
        assert nights.git("status", "--short") == "M a"
    assert (nights.folder / (in_the_way or "a")).read_text() == "mine\n"
    assert nights.git("branch", "--show-current") == "night"
    assert night.tip() == (old if in_the_way else nights.tip("main"))


def test_a_remote_branch_gets_a_merge_and_is_never_forced(unmade, tmp_path):
    host = unmade
    host.git("config", "receive.denyNonFastForwards", "true")
    here = Nights(host.clone(tmp_path / "clone").folder).begin()
    here.git("switch", "main")
    branch = make(here, "origin/night")
    here.seen, here.landed = Seen(here.repository, "default", "origin/night"), host.landed
    for tickets in ("ab", "cd"):
        host.git("switch", "night")
        old = host.night_of(*tickets)[-1]
        assert [each.subject[-1] for each in standing(here, branch).unmerged] == list(tickets)
        squash = host.squash()
        host.change({tickets[0]: None, f"renamed-{tickets}": text(tickets[0])})
        found = standing(here, branch)
        assert found.should_restart
        tip = source.restart(branch, found, here.seen).tip
        assert host.git("rev-parse", "night^@").split() == [old, host.tip("main")]
        assert host.tip("night^{tree}") == host.tip("main^{tree}")
        assert here.places(tip)[-2:] == [squash, squash]
        assert not standing(here, branch).should_restart
    type_in(here, found.afresh)
    assert branch.tip() is None
    assert source.start_of(here.repository, branch).commit == host.tip("main")


@pytest.mark.parametrize("name", ["epic/{parent}", "night-{}"])
def test_a_placeholder_is_refused(nights, name):
    with pytest.raises(BadInput, match="does not fill in"):
        branch_named(nights.repository, name)
