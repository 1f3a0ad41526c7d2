"""One attempt's work, as it moves between a worktree's files and the ref that keeps it.

The files are replaced only once the ref has all that was in them, and the slot's note says which
of the two is ahead. So a run that is killed at any point loses nothing. For the same reason,
a call that raises `Obstructed` can be made again.
"""

from collections.abc import Callable, Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.git import conflicts, kept, trailers
from dispatcher.git.changes import Change, Changes, InSubmodule, PlanEdit
from dispatcher.git.conflicts import Conflict
from dispatcher.git.pool import Occupant, Slot
from dispatcher.git.program import check_space, needs_space
from dispatcher.git.worktree import Merge


class Staged(Struct, frozen=True, kw_only=True):
    """What is about to be committed. `messages` are those of the agent's own commits.

    `plan_edits` have been undone. So have `refused_links`: symbolic links that leave the
    repository, or stand where an ignored folder would.
    """

    is_empty: bool
    conflicts: list[str]
    edited_submodules: list[str]
    messages: list[str]
    plan_edits: list[PlanEdit]
    refused_links: list[str]


class Work:
    """`commit` is what the ref names, and `base` the commit that the files were last put on."""

    def __init__(self, slot: Slot, occupant: Occupant) -> None:
        self.worktree, self.occupant = slot.worktree, occupant
        self.base = occupant.unsaved_on or ""
        self.commit: str | None = None
        self.refs: list[str] = []
        self.stacked: set[str] = set()  # every form in which it has been offered to the branch
        self.conflicts: list[str] = []  # the paths that last stopped that
        self.hidden: list[str] = []  # what the agent last made that no check sees
        self._slot, self._git = slot, slot.worktree.git
        self._repository = slot.worktree.repository
        self._has_merged = False
        self._files_are: str | None = None
        self._both_in_work: set[str] = set()
        self.both_in_stacking: list[str] = []
        self._staged_files: dict[str, str] = {}
        self._touched: list[str] | None = None
        # What `stage` has to report, and could not find again once it has replaced the files:
        self._plan_edits: dict[str, PlanEdit] = {}
        self._refused_links: set[str] = set()
        self._messages: list[str] = []
        self._edited_submodules: list[str] = []

    @property
    def kept_both(self) -> list[str]:
        """The files in which both sides of a conflict were kept.

        Those of `stack_on` last until it is stacked or laid out again. Those of `put_on` and
        `go_on_from` have become part of the work, and stay.
        """
        return sorted({*self._both_in_work, *self.both_in_stacking})

    def begin(self, base: str) -> None:
        """The worktree has been reset to this commit."""
        self._note(unsaved_on=base)
        self.base = base

    def adopt(self, commit: str) -> None:
        """In place of `begin`, for a finished commit that was made elsewhere."""
        self.commit, self.base = commit, self._repository.git("rev-parse", f"{commit}^")

    def disown_files(self) -> None:
        """Until `start_again`, no change to the files is saved, even if the run is killed."""
        self._note(unsaved_on=None)

    @needs_space
    def start_again(self) -> None:
        """Put the files back on the base for an agent, without the ignored ones that are new."""
        self._lay_out(self.base)
        self.worktree.ignored.forget()
        self.worktree.ignored.before_agent()

    def go_on_from(self, commit: str, keep_both: bool = False) -> list[str]:
        """Take up what an earlier attempt kept. Returns the paths in conflict."""
        self._note(unsaved_on=None)
        self.commit, self._has_merged = commit, True
        return self._lay_out(self.base, keep_both)

    def put_on(self, tip: str, keep_both: bool = False) -> list[str]:
        """Have it in the files, uncommitted, on this commit. Returns the paths in conflict."""
        self.save()
        return self._lay_out(tip, keep_both)

    @needs_space
    def save(self) -> None:
        """Bring the ref up to date with the files."""
        if not self.worktree.folder.is_dir():
            self._note(unsaved_on=None)
        elif self.occupant.unsaved_on is not None:
            changes = self._read_changes()
            self._save(changes.staged(), changes.set_aside() + _trees(changes.in_submodules))

    def rescue(self) -> kept.Kept | None:
        """Save it for a run that was killed. Returns what the attempt has left, if anything."""
        self.worktree.wait_until_unused()
        self.worktree.git_folder.adopt_earlier()
        self.save()
        self.clear_away([])
        found = kept.list_kept(self._repository.git, self.occupant.ref)
        return min(found, key=lambda each: each.ref, default=None)

    @needs_space
    def stage(self, take_aside: bool, as_they_stand: Collection[str] = ()) -> Staged:
        """Leave the whole change in the index, on the base.

        With `take_aside`, if the files hold no change, the work is what was last set aside.

        A file stays in conflict until it has been changed, or the agent has named it as right, in
        `as_they_stand`. Staging it does not count: `git add --all` would drop a side unseen.
        """
        if self.occupant.unsaved_on is not None:
            left = [each for each in self._unresolved() if each.path not in as_they_stand]
            if left != self.occupant.conflicts:
                self._note(self.occupant.unsaved_on, left)
            changes = self._read_changes()
            self._take_stock(changes, take_aside)
        if self.occupant.unsaved_on is None:
            self._lay_out(self.base)
            changes = self._read_changes()
        unresolved = [each.path for each in self.occupant.conflicts]
        # Markers that no merge can have made are somebody's test data or documentation.
        marked = changes.with_markers() if self._has_merged else []
        staged = Staged(
            is_empty=not changes.files and not unresolved,
            conflicts=sorted({*unresolved, *marked}),
            edited_submodules=self._edited_submodules,
            messages=self._messages,
            plan_edits=list(self._plan_edits.values()),
            refused_links=sorted(self._refused_links),
        )
        self._staged_files, self._touched = changes.files, changes.touched
        self._refused_links = set()
        self._plan_edits, self._messages, self._edited_submodules = {}, [], []
        return staged

    def commit_command(self) -> list[str]:
        """What commits the index with the user's hooks, given the message on stdin.

        It signs nothing. If it fails, call `restage`.
        """
        how = ("--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-")
        return [*self._repository.git_with_hooks(), "commit", *how]

    @needs_space
    def restage(self) -> bool:
        """Stage what a failed `commit_command` left. Returns whether a hook changed any file.

        Raises Obstructed if the failure may not be a hook's.
        """
        check_space(self.worktree.folder)
        changes = Changes(self.worktree, self.base, self.occupant.backlog)
        changes.put_back()
        self._touched = None
        self._snapshot(Change(tree=self._git("write-tree"), origin=self.base))  # can git commit?
        before, self._staged_files = self._staged_files, changes.files
        return changes.files != before

    @needs_space
    def committed(self, mask: Callable[[str], str] = str) -> None:
        """Keep the commit that was made. A hook may have dropped its trailers, made more commits,
        or written into the message what `mask` takes out."""
        self.worktree.mend()
        [entry] = trailers.log(self._git, "%H%n%P%n%B", "-1", "HEAD")
        commit, parents, written = entry.split("\n", 2)
        message, key = mask(written), f"{trailers.KEY}: {self.occupant.key}"
        if parents != self.base or message != written or key not in message:
            subject, _, body = trailers.without_ours(message).partition("\n")
            commit = self.worktree.commit(self.base, self.message(subject, body))
        self._keep_finished(commit)

    @needs_space
    def commit_without_hooks(self, message: str) -> None:
        """No command may have run here since `stage`."""
        commit = self.worktree.commit(self.base, message)
        self._keep_finished(commit)
        touched, self._touched = self._touched, None
        self.worktree.fresh.make(commit, touched)
        self._files_are = commit

    def message(self, subject: str, body: str) -> str:
        ours = {trailers.TICKET: self.occupant.ticket, trailers.KEY: self.occupant.key}
        return trailers.message(subject, body, ours)

    @needs_space
    def stack_on(self, onto: str, keep_both: bool = False) -> str | None:
        """Check out the ticket's commit on top of this one. Returns it, or None on a conflict.

        Only here is it signed, so work that cannot be signed is kept as finished.
        """
        assert self.commit is not None
        self.conflicts, self.both_in_stacking = [], []
        if onto == self.base:
            self.check_out(self.commit)
        else:
            self._files_are = None
            merge = self.worktree.rebase(self.commit, onto, keep_both)
            self.conflicts = [each.path for each in merge.conflicts]
            self.both_in_stacking = merge.kept_both
            if self.conflicts:
                return None
        unsigned, ref = self.worktree.git_folder.head(), kept.stacked_ref(self.occupant.ref)
        if unsigned != self.commit:
            self._share(ref, unsigned)
        commit = self._repository.signed(unsigned)
        if commit != unsigned:
            self._repository.git("update-ref", ref, commit)
            self.worktree.git_folder.move_head(commit)
        self.stacked.add(commit)
        return commit

    def check_out(self, commit: str) -> Path:
        """Have exactly this commit's files for a command, and return where it is to run."""
        self.save()
        if self._files_are != commit:
            self.worktree.reset(commit)
        self._files_are = None
        return self.worktree.directory()

    def clear_away(self, refs: list[str]) -> None:
        """Delete these refs, and the one that only its check needed."""
        kept.discard(self._repository.git, [*refs, kept.stacked_ref(self.occupant.ref)])
        self.refs = [ref for ref in self.refs if ref not in refs]

    def vacate(self) -> None:
        self._slot.occupant.remove()

    def _lay_out(self, onto: str, keep_both: bool = False) -> list[str]:
        self._files_are, self.both_in_stacking = None, []
        merge = Merge()
        if self.commit is None:
            self.worktree.reset(onto)
        else:
            merge = self.worktree.apply(self.commit, onto, keep_both)
        self._note(onto, merge.conflicts)
        self.base = onto
        self._has_merged |= bool(merge.conflicts)
        self._both_in_work.update(merge.kept_both)
        return [each.path for each in merge.conflicts]

    def _take_stock(self, changes: Changes, take_aside: bool) -> None:
        """Note what the agent left. If that is more than edits on the base, save it."""
        aside, inside = changes.set_aside(), changes.in_submodules
        self._messages = changes.messages()
        self._edited_submodules = [each.path for each in inside if each.is_edited]
        self.hidden = self.worktree.ignored.after_agent(changes.untracked)
        if changes.used_git or inside:
            change = changes.staged()
            if change is None and aside and take_aside:
                change = aside.pop()
            self._has_merged |= self.worktree.git_folder.may_have_merged()
            self._save(change, aside + _trees(inside))

    def _read_changes(self) -> Changes:
        changes = Changes(self.worktree, self.base, self.occupant.backlog)
        self._plan_edits |= {edit.path: edit for edit in changes.plan_edits()}
        self._refused_links.update(changes.refused_links)
        changes.put_back()
        return changes

    def _unresolved(self) -> list[Conflict]:
        return [each for each in self.occupant.conflicts if each.is_untouched(self.worktree.folder)]

    def _with_conflicts(self, change: Change | None) -> Change | None:
        """The change, such that whoever applies it meets the conflicts that are unresolved."""
        if not (unresolved := self._unresolved()):
            return change
        origin, tree = (change.origin, change.tree) if change else (self.base, self.base)
        git = self.worktree.git_on_spare_index()
        before, after = conflicts.reopen(git, unresolved, origin, tree)
        words = ("commit-tree", "--no-gpg-sign", "-p", origin, before)
        return Change(tree=after, origin=git(*words, stdin="Before the conflict\n"))

    def _save(self, change: Change | None, aside: list[Change]) -> None:
        change = self._with_conflicts(change)
        self.commit = self._snapshot(change) if change else None
        if self.commit is not None:
            self._keep(self.occupant.ref, self.commit)
        for each in aside:
            self._keep(f"{self.occupant.ref}.aside-{each.tree[:8]}", self._snapshot(each))
        self._note(unsaved_on=None)

    def _snapshot(self, change: Change) -> str:
        ticket = self.occupant.ticket
        message = trailers.message(
            f"Unfinished work on {ticket}", "", {trailers.UNFINISHED: ticket}
        )
        words = ("commit-tree", "--no-gpg-sign", "-p", change.origin, change.tree)
        return self._git(*words, stdin=message)

    def _keep_finished(self, commit: str) -> None:
        self._keep(self.occupant.ref, commit)
        self.commit = commit
        self._note(unsaved_on=None)

    def _keep(self, ref: str, commit: str) -> None:
        self._share(ref, commit)
        self.refs = sorted({*self.refs, ref})

    def _share(self, ref: str, commit: str) -> None:
        self.worktree.git_folder.share_objects(commit, self.base)
        self._repository.git("update-ref", ref, commit)

    def _note(self, unsaved_on: str | None, unresolved: Collection[Conflict] = ()) -> None:
        occupant = replace(self.occupant, unsaved_on=unsaved_on, conflicts=list(unresolved))
        self._slot.occupant.write(occupant)
        self.occupant = occupant


def _trees(inside: list[InSubmodule]) -> list[Change]:
    return [each.as_plain_files for each in inside]
