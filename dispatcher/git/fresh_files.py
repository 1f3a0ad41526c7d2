"""Making a worktree's files what a fresh clone would have.

git changes a file as it stores it and as it writes it: line ends, filters, the mode. So a file that
somebody else wrote may pass for unchanged, and still differ from a clone's. A copy of the index,
taken when the files were last right and kept where no agent writes, tells which have been touched.
"""

import filecmp
import shutil
from collections.abc import Collection
from pathlib import Path

from dispatcher.files import file_name, is_plain_file
from dispatcher.git.git_folder import GitFolder, empty
from dispatcher.git.program import Git, needs_space
from dispatcher.git.timestamps import Timestamps

_QUICKLY = ("-z", "--no-renames", "--ignore-submodules=dirty")


class FreshFiles:
    def __init__(self, git: Git, git_folder: GitFolder, conversions: str) -> None:
        """`conversions` are the user's settings for them. When those change, no file is known."""
        self._git, self._index = git, git_folder.path / "index"
        self._copy = git_folder.path.with_name(file_name("index", conversions))
        self._on_copy = git_folder.git_with({"GIT_INDEX_FILE": str(self._copy)})
        self._scratch = git_folder.path.with_name("fresh")
        self.timestamps = Timestamps(git)

    @needs_space
    def accept(self) -> None:
        """Take the files for right, as the index has them."""
        draft = self._copy.with_name("index.draft")
        shutil.copy2(self._index, draft)  # git doubts the files that are as new as the index
        draft.replace(self._copy)

    def has_same_index(self) -> bool:
        """Whether nobody has written the index since the files were last right."""
        files = (self._index, self._copy)
        return all(map(Path.is_file, files)) and files[0].read_bytes() == files[1].read_bytes()

    def touched(self) -> list[str]:
        """The tracked files that have been written, deleted or given another mode since.

        git counts whole seconds, so it misses a change in the very second that it wrote a file, if
        that keeps the size and what would be committed.
        """
        return self._on_copy.fields("diff-files", "--name-only", *_QUICKLY)

    def new(self) -> list[str]:
        """The files that have been made since, and are not ignored."""
        return self._on_copy.fields("ls-files", "-z", "--others", "--exclude-standard")

    @needs_space
    def make(self, commit: str, suspects: Collection[str] | None = None) -> None:
        """The index must hold this commit. Whoever knows all that was touched can save a look."""
        if suspects is None:
            suspects = self._suspects(commit)
        written = suspects
        if any(map(_is_attributes, suspects)):
            suspects = self._git.fields("ls-files", "-z")
        top = self._git.folder.resolve()
        files = [path for path in suspects if is_plain_file(top / path)]
        # Only these are written, so that a build's cache stays good for the rest.
        if wrong := self._differing(files):
            for path in wrong:
                (top / path).unlink()  # or git would find nothing to do
            self._check_out(wrong, "--index")
        self.timestamps.after_git({*written, *wrong})
        self.accept()

    def _suspects(self, commit: str) -> set[str]:
        fields = self._on_copy.fields("diff-index", "--cached", "--name-status", *_QUICKLY, commit)
        moved = dict(zip(fields[1::2], fields[::2], strict=True))
        # The copy is taken for the newer side, so what it has "added" is not in the commit.
        gone = {path for path, how in moved.items() if how == "A" and not _is_attributes(path)}
        return {*moved, *self.touched()} - gone

    def _differing(self, files: list[str]) -> list[str]:
        empty(self._scratch)
        try:
            self._check_out(files, f"--prefix={self._scratch}/")
            return [
                path for path in files if not _same(self._git.folder / path, self._scratch / path)
            ]
        finally:
            empty(self._scratch)

    def _check_out(self, files: list[str], how: str) -> None:
        if names := "".join(f"{path}\0" for path in files):
            self._git("checkout-index", how, "-z", "--stdin", stdin=names)


def _is_attributes(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitattributes"


def _same(one: Path, other: Path) -> bool:
    return one.lstat().st_mode == other.lstat().st_mode and filecmp.cmp(one, other, shallow=False)
