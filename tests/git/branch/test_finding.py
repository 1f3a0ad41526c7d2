"""Finding landed work after whatever a person does with git."""

import time

import pytest
from msgspec.structs import replace

from dispatcher.git import seen, trailers
from dispatcher.git.program import Git
from tests.git.branch.nights import UNUSUAL, Nights, text

BASE = text("base", 20)


def test_work_is_where_it_landed_also_after_a_merge(nights):
    commits = nights.night_of("a", "b")
    assert nights.places() == commits
    nights.move_main()
    nights.git("merge", "night")
    assert nights.places() == commits


def test_a_rebase_gives_the_new_commits(nights):
    nights.night_of("a", "b")
    nights.move_main()
    nights.git("rebase", "main", "night")
    assert nights.places() == [nights.tip("HEAD^"), nights.tip()]


def test_only_the_cherry_picked_are_there(nights):
    _, b, c = nights.night_of("a", "b", "c")
    nights.move_main()
    nights.git("cherry-pick", "-x", b)
    nights.git("cherry-pick", "--no-commit", c)
    nights.change({}, "In my own words")
    assert nights.answers() == "missing there there"


def test_an_interactive_rebase_drops_and_joins_commits(nights, monkeypatch):
    nights.night_of("a", "b", "c", "d", "e")
    orders = "-e 2s/pick/fixup/ -e 3s/pick/drop/ -e 5s/pick/squash/"
    monkeypatch.setenv("GIT_SEQUENCE_EDITOR", f"sed -i.old {orders}")
    nights.git("rebase", "--interactive", "main")
    first, second = nights.tip("HEAD^"), nights.tip()
    assert nights.places() == [first, first, None, second, second]


@pytest.mark.parametrize("trailers_are", ["kept", "indented", "lost"])
def test_a_squash_and_then_edits_renames_and_deletions(nights, trailers_are):
    nights.night_of("a", "b", "c")
    kept = nights.git("log", "--format=* %B", "main..night")
    nights.move_main()
    squash = nights.squash({"kept": kept, "indented": None, "lost": "Night"}[trailers_are])
    nights.change({"a": "anew\n", "b": None, "renamed": text("b"), "c": None})
    assert nights.places() == [squash] * 3


def test_a_squash_that_names_a_ticket_and_leaves_its_files_out(nights):
    nights.night_of("a", "b")
    nights.git("switch", "main")
    nights.git("merge", "--squash", "night")
    nights.git("rm", "--force", "b")
    nights.git("commit", "--no-edit")
    assert nights.answers() == "there unsure"


def test_a_persons_fix_and_later_tickets_overwrite_work_before_the_squash(nights):
    nights.night_of("a", "b", "c")
    nights.change({"a": text("a", 1) + text("mended", 3)})
    nights.land("d", {"b": text("d")})
    nights.land("e", {"c": None, "moved": text("c")})
    nights.move_main()
    assert nights.answers() == " ".join(["missing"] * 5)
    squash = nights.squash()
    assert nights.places() == [squash] * 5


def test_a_ticket_that_only_removes_an_earlier_ones_work(nights):
    _, b = nights.night_of("a", "b")
    nights.land("c", {"a": None})
    nights.squash()
    assert nights.answers() == "there there there"
    nights.git("reset", "--hard", "HEAD^")
    nights.landed = {name: replace(it, commit=it.original) for name, it in nights.landed.items()}
    nights.squash(what=b)
    assert nights.answers() == "there there missing"


def test_two_nights_in_one_squash_and_a_night_in_two(nights):
    nights.night_of("a")
    nights.find()
    _, c, _ = nights.night_of("b", "c", "d")
    first = nights.squash(what=c)
    assert nights.places() == [first, first, first, None]
    second = nights.squash(None)
    assert nights.places() == [first, first, first, second]


def test_a_squash_is_rebased_and_then_loses_one_tickets_file(nights):
    nights.night_of("a", "b", "c")
    nights.squash()
    nights.find()
    nights.git("rm", "b")
    nights.git("commit", "--amend", "--no-edit")
    nights.collect_garbage()
    assert nights.answers() == "there missing there"


def test_the_source_renames_a_file_before_the_squash(nights):
    nights.land("a", {"base": BASE + text("a")})
    nights.move_main({"base": None, "renamed": BASE})
    nights.squash()
    assert nights.answers() == "there"


@pytest.mark.parametrize(
    ("ticket", "person", "answer"),
    [
        ({"a": text("a")}, {"elsewhere": text("a")}, "missing"),
        ({"a": "{\n\nwork\n}\n"}, {"a": "{\n\nother\n}\n"}, "missing"),
        ({"a": text("a")}, {"a": text("a", 2)}, "unsure"),
        ({"base": text("a")}, {"base": None}, "unsure"),
        ({"a": b"\0one"}, {"a": b"\0two"}, "missing"),
        ({"base": None, "moved": BASE}, {"base": None}, "unsure"),
    ],
)
def test_a_likeness_is_not_the_work(nights, ticket, person, answer):
    nights.land("a", ticket)
    nights.move_main(person)
    assert nights.answers() == answer


def test_lines_that_tickets_share_do_not_vouch_for_one_that_was_left_out(nights):
    first = text("usual", 6) + "first\n"
    a = nights.land("a", {"tests": first})
    nights.land("b", {"tests": first + text("usual", 6) + "second\n"})
    nights.land("c", {"tests": first + text("usual", 6) + "second\n" + text("usual", 6)})
    nights.squash(what=a)
    assert nights.answers() == "there missing unsure"


def test_an_earlier_commit_with_the_same_lines_is_no_copy(nights):
    nights.land("a")
    nights.change({"b": text("b")})
    before = nights.change({"b": None})
    nights.night_of("b")
    nights.git("reset", "--hard", before)
    assert nights.answers() == "there missing"


def test_a_ticket_done_again_is_told_from_its_first_landing(nights):
    [first] = nights.night_of("a")
    nights.landed["first"] = replace(nights.landed["a"], ticket="first")
    nights.git("rm", "a")
    nights.change({}, trailers.revert_message("Do a", "No", first, nights.landed["a"].key))
    second = nights.land("a", {"a": text("a") + "better\n"})
    assert nights.places() == [second, None]
    nights.move_main()
    nights.git("rebase", "main", "night")
    assert nights.answers() == "there reverted"
    nights.squash(None)
    assert nights.answers() == "there reverted"


ODD = ["a b", 'quo"te', "tab\there", "new\nline", "é/ü", "-x", ":(glob)*", "c b/c b/d"]


@pytest.mark.parametrize("settings", [{}, UNUSUAL], ids=["plain", "unusual"])
def test_every_kind_of_change_under_any_settings(nights, settings):
    nights.git("switch", "main")
    nights.change({"tool": "run\n", "old": text("old"), "gone": "x\n", "link": "file\n"})
    nights.change({".gitattributes": "* diff=hide\n"})
    nights.git("switch", "--force-create", "night")
    nights.land("odd", {name: f"{number}\n" for number, name in enumerate(ODD)})
    nights.land("binary", {"image": b"\0\1\2"})
    nights.land("empty", {"empty": ""})
    nights.land("blank", {"blank": "\n"})
    nights.land("like a diff", {"patch": "diff --git a b\n++ x\n-- y\n@@ -1 +1 @@\r\n\xff"})
    nights.land("not UTF-8", {"latin": b"caf\xe9\n"})
    nights.land("rename", {"old": None, "new": text("old")})
    nights.land("delete", {"gone": None})
    nights.land("indent", {"base": BASE.replace("base line 3", "  base line 3")})
    (nights.folder / "tool").chmod(0o755)
    nights.land("mode", {})
    (nights.folder / "link").unlink()
    (nights.folder / "link").symlink_to("base")
    nights.land("link", {})
    before = nights.move_main()
    squash = nights.squash()
    for name, value in settings.items():
        nights.git("config", name, value)
    assert set(nights.answers(before).split()) == {"missing"}
    assert set(nights.places(squash)) == {squash}


@pytest.mark.parametrize("options", [(), ("--reference",)])
def test_reverts_and_reverts_of_reverts(nights, options):
    a, b = nights.night_of("a", "b")
    nights.find()
    undo = a
    for places in ([None, b], [a, b], [None, b]):
        undo = nights.revert(*options, undo)
        assert nights.places() == places
    assert nights.answers() == "reverted there"


@pytest.mark.parametrize("how", ["merge", "squash", "indented"])
def test_reverting_what_brought_the_night(nights, how):
    nights.night_of("a")
    nights.move_main()
    nights.git("merge", "night")
    nights.git("switch", "night")
    nights.night_of("b", "c")
    if how == "merge":
        nights.git("switch", "main")
        nights.git("merge", "night")
    else:
        nights.squash("Night" if how == "squash" else None)
    nights.revert(*(["--mainline=1"] if how == "merge" else []), "HEAD")
    assert nights.answers() == "there reverted reverted"
    nights.revert("HEAD")
    assert nights.answers() == "there there there"


def test_a_revert_that_came_through_a_merge_is_undone_with_the_merge(nights):
    [a] = nights.night_of("a")
    nights.git("switch", "--create", "undo")
    nights.revert(a)
    nights.git("switch", "night")
    nights.git("merge", "--no-ff", "undo")
    assert nights.answers() == "reverted"
    nights.revert("--mainline=1", "HEAD")
    assert nights.answers() == "there"


@pytest.mark.parametrize("message", ["Night", None])
def test_work_that_was_reverted_before_the_squash(nights, message):
    a, _ = nights.night_of("a", "b")
    nights.revert(a)
    nights.squash(message)
    assert nights.answers() == "reverted there"


@pytest.mark.parametrize("first_night", ["merged", "squashed"])
def test_a_squash_hides_the_revert_of_an_earlier_nights_ticket(nights, first_night):
    a, _ = nights.night_of("a", "b")
    if first_night == "merged":
        nights.git("branch", "--force", "main")
    else:
        nights.squash()
        nights.git("switch", "--force-create", "night")
    assert nights.answers() == "there there"
    nights.revert(a)
    nights.night_of("c")
    assert nights.answers("main") == "there there missing"
    nights.seen.saw(nights.tip("night"))
    squash = nights.squash()
    nights.git("branch", "--delete", "--force", "night")
    assert nights.answers() == "reverted there there"
    nights.revert(squash)
    assert nights.answers() == "there there reverted"


def test_the_two_ways_to_drop_work_that_are_not_noticed(nights):
    """A revert in other words, and a merge that keeps the other side, look like later edits."""
    a = nights.land("a")
    nights.land("b", {"base": "the ticket's\n"})
    nights.git("revert", "--no-commit", a)
    nights.change({}, "In my own words")
    nights.move_main({"base": "mine\n"})
    nights.git("merge", "--strategy-option=ours", "night")
    assert nights.answers() == "there there"


def test_a_revert_outlasts_rebases_and_the_commit_that_it_names(nights):
    nights.night_of("a", "b")
    nights.move_main()
    nights.git("rebase", "main", "night")
    nights.revert("HEAD^")
    nights.git("switch", "main")
    nights.change({"more": "x\n"})
    nights.git("rebase", "main", "night")
    nights.collect_garbage()
    assert nights.answers() == "reverted there"


def test_a_hosts_revert_names_only_the_subject(nights):
    nights.night_of("a", "b")
    nights.squash("Night (#4)")
    nights.change({"a": None, "b": None}, 'Revert "Night (#4)" (#5)\n\nReverts a/b#4')
    assert nights.answers() == "reverted reverted"


def test_warps_revert_takes_one_ticket_out_of_a_squash(nights):
    a, _ = nights.night_of("a", "b")
    nights.squash(None)
    nights.find()
    nights.change({"a": None}, trailers.revert_message("Do a", "", a, nights.landed["a"].key))
    assert nights.answers() == "reverted there"


def test_reverted_work_is_picked_or_written_again(nights):
    a, b = nights.night_of("a", "b")
    nights.revert(a, b)
    assert nights.answers() == "reverted reverted"
    nights.git("cherry-pick", a)
    picked = nights.tip()
    by_hand = nights.change({"b": text("b")})
    assert nights.places() == [picked, by_hand]


def test_a_squash_is_merged_back_and_then_reverted(nights):
    nights.night_of("a", "b")
    squash = nights.squash()
    nights.git("switch", "night")
    nights.git("merge", "main")
    nights.revert(squash)
    assert nights.answers() == "reverted reverted"


def test_work_that_a_person_erased_before_the_squash(nights):
    nights.night_of("a", "b")
    nights.change({"a": None}, "Not this")
    nights.squash()
    assert nights.answers() == "unsure there"


def test_missing_work_is_found_when_it_comes_back_nights_later(nights):
    a, b, _ = nights.night_of("a", "b", "c")
    nights.git("reset", "--hard", a)
    assert nights.answers() == "there missing missing"
    nights.night_of("d")
    nights.git("commit", "--amend", "--message=Other words")
    assert nights.answers() == "there missing missing there"
    nights.collect_garbage()
    nights.change({"b": text("b")})
    assert nights.answers() == "there there missing there"
    assert nights.git("cat-file", "-t", b) == "commit"


def test_a_deleted_branch_and_gc_with_another_branchs_evidence(nights):
    nights.night_of("a", "b")
    before = nights.move_main()
    nights.squash()
    nights.git("branch", "--delete", "--force", "night")
    nights.collect_garbage()
    nights.seen = seen.Seen(nights.repository, "default", "night/2")
    assert nights.answers(before) == "missing missing"
    assert nights.answers() == "there there"


def test_with_no_evidence_the_commits_are_kept_from_the_first_look_on(nights):
    nights.land("a")
    nights.git("switch", "main")
    nights.git("branch", "--delete", "--force", "night")
    assert nights.answers() == "missing"
    nights.collect_garbage()
    nights.change({"a": text("a")})
    assert nights.answers() == "there"


def test_with_the_commits_destroyed_only_a_key_is_proof(nights):
    nights.land("a")
    b = nights.land("b")
    nights.git("switch", "main")
    nights.git("cherry-pick", b)
    nights.git("branch", "--delete", "--force", "night")
    nights.collect_garbage()
    assert nights.places() == [None, nights.tip()]
    assert nights.answers() == "unsure there"


def test_a_shallow_clone_is_unsure_until_it_is_deepened(nights, tmp_path):
    nights.night_of("a", "b", "c")
    clone = Nights(nights.clone(tmp_path / "clone", "--no-local", "--depth=1").folder).begin()
    clone.landed = nights.landed
    assert clone.answers() == "unsure unsure there"
    clone.git("fetch", "--unshallow")
    assert clone.answers() == "there there there"


def test_a_shallow_clones_first_commit_is_not_one_tickets_work(nights, tmp_path):
    nights.night_of("a")
    nights.git("switch", "main")
    nights.change({"other": "x\n"})
    options = ("--no-local", "--depth=1", "--no-single-branch")
    clone = Nights(nights.clone(tmp_path / "clone", *options).folder).begin()
    clone.landed = nights.landed
    assert clone.answers() == "unsure"


def test_old_evidence_goes_unless_a_ticket_needs_it(nights, monkeypatch):
    for ticket in ("a", "b"):
        nights.night_of(ticket)
        nights.git("reset", "--hard", "main")
        nights.find()
    del nights.landed["a"]
    later = time.time() + seen.KEPT_SECONDS + 10
    monkeypatch.setattr(seen.time, "time", lambda: later)
    nights.change({"other": "x\n"})
    assert nights.answers() == "missing"
    kept = {tip.commit for tip in nights.seen.tips()}
    assert kept == {nights.landed["b"].original, nights.tip()}


def test_a_branch_that_has_not_moved_costs_one_call_of_git(nights, monkeypatch):
    a, *_ = nights.night_of("a", "b", "c")
    nights.git("reset", "--hard", "HEAD^")
    nights.revert(a)
    nights.find()
    calls, ask = [], Git.ask
    monkeypatch.setattr(Git, "ask", lambda *words, **how: calls.append(words) or ask(*words, **how))
    assert nights.answers() == "reverted there missing"
    assert len(calls) == 1


def test_damaged_answers_are_worked_out_again(nights):
    nights.night_of("a")
    nights.find()
    [file] = (nights.repository.common / "warp").iterdir()
    file.write_text("{")
    assert nights.answers() == "there"
