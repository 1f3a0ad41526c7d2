"""One attempt's work, as it moves between a worktree's files and the ref that keeps it.

The files are replaced only once the ref has all that was in them, and the slot's note says which
of the two is ahead. So a run that is killed at any point loses nothing.
"""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.git import kept, trailers
from dispatcher.git.changes import Change, Changes, InSubmodule
from dispatcher.git.pool import Occupant, Slot


class Staged(Struct, frozen=True, kw_only=True):
    """What is about to be committed. `messages` are those of the agent's own commits."""

    is_empty: bool
    conflicts: list[str]
    edited_submodules: list[str]
    messages: list[str]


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

    def begin(self, base: str) -> None:
        """The worktree has been reset to this commit."""
        self.base = base
        self._note(unsaved_on=base)

    def go_on_from(self, commit: str) -> list[str]:
        """Take up what an earlier attempt kept. Returns the paths in conflict."""
        self._note(unsaved_on=None)
        self.commit, self._has_merged = commit, True
        return self._lay_out(self.base)

    def put_on(self, tip: str) -> list[str]:
        """Have it in the files, uncommitted, on this commit. Returns the paths in conflict."""
        self.save()
        return self._lay_out(tip)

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
        self.save()
        self.clear_away([])
        found = kept.list_kept(self._repository.git, self.occupant.ref)
        return min(found, key=lambda each: each.ref, default=None)

    def stage(self, take_aside: bool) -> Staged:
        """Leave the whole change in the index, on the base.

        With `take_aside`, if the files hold no change, the work is what was last set aside.
        """
        changes = self._read_changes()
        aside, inside, messages = changes.set_aside(), changes.in_submodules, changes.messages()
        is_empty, conflicts = not changes.paths, []
        self.hidden = self.worktree.ignored.after_agent()
        if changes.used_git or inside:
            change = changes.staged()
            if change is None and aside and take_aside:
                change = aside.pop()
            self._has_merged |= self.worktree.git_folder.may_have_merged()
            self._save(change, aside + _trees(inside))
            conflicts = self._lay_out(self.base)
            changes = self._read_changes()
            is_empty = not changes.paths
        # Markers that no merge can have made are somebody's test data or documentation.
        marked = changes.with_markers() if self._has_merged else []
        return Staged(
            is_empty=is_empty and not conflicts,
            conflicts=sorted({*conflicts, *marked}),
            edited_submodules=[each.path for each in inside if each.is_edited],
            messages=messages,
        )

    def commit_command(self) -> list[str]:
        """What commits the index with the user's hooks, given the message on stdin."""
        hooks = self._repository.hooks
        # A relative core.hooksPath often names a folder that only the user's checkout has.
        where = ["-c", f"core.hooksPath={hooks}"] if hooks.is_dir() else []
        return ["git", *where, "commit", "--quiet", "--cleanup=whitespace", "--file=-"]

    def committed(self) -> None:
        """Keep the commit that was made. A hook may have dropped its trailers, or made more."""
        [entry] = trailers.log(self._git, "%H%n%P%n%B", "-1", "HEAD")
        commit, parents, message = entry.split("\n", 2)
        if parents != self.base or f"{trailers.KEY}: {self.occupant.key}" not in message:
            subject, _, body = trailers.without_ours(message).partition("\n")
            commit = self.worktree.commit(self.base, self.message(subject, body))
        self._keep_finished(commit)

    def commit_without_hooks(self, message: str) -> None:
        self._keep_finished(self.worktree.commit(self.base, message))
        self._files_are = self.commit

    def message(self, subject: str, body: str) -> str:
        ours = {trailers.TICKET: self.occupant.ticket, trailers.KEY: self.occupant.key}
        return trailers.message(subject, body, ours)

    def stack_on(self, onto: str) -> str | None:
        """Check out the ticket's commit on top of this one. Returns it, or None on a conflict."""
        assert self.commit is not None
        if onto == self.base:
            self.check_out(self.commit)
        else:
            self._files_are = None
            self.conflicts = self.worktree.rebase(self.commit, onto)
            if self.conflicts:
                return None
            self._share(kept.stacked_ref(self.occupant.ref), self.worktree.git_folder.head())
        self.stacked.add(commit := self.worktree.git_folder.head())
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

    def _lay_out(self, onto: str) -> list[str]:
        conflicts: list[str] = []
        if self.commit is None:
            self.worktree.reset(onto)
        else:
            conflicts = self.worktree.apply(self.commit, onto)
        self._has_merged |= bool(conflicts)
        self._files_are = None
        self.begin(onto)
        return conflicts

    def _read_changes(self) -> Changes:
        return Changes(self.worktree, self.base, self.occupant.backlog)

    def _save(self, change: Change | None, aside: list[Change]) -> None:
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
        self.worktree.git_folder.share_objects()
        self._repository.git("update-ref", ref, commit)

    def _note(self, unsaved_on: str | None) -> None:
        self.occupant = replace(self.occupant, unsaved_on=unsaved_on)
        self._slot.occupant.write(self.occupant)


def _trees(inside: list[InSubmodule]) -> list[Change]:
    return [each.as_plain_files for each in inside]
