"""The user's `pre-push` hook, apart from the push.

git would run it in the user's checkout, where it would judge their files and not the commit.
"""

import os
import re

from msgspec import Struct

from dispatcher.git.program import Obstructed
from dispatcher.git.repository import Repository

_NAME = "pre-push"
_LOGIN = re.compile(r"^(https?://)[^/]*@")  # the hook runs agents' code, and its output is logged
# The hook may have no credentials, so the part of it that uploads is left for the push. The shell
# also runs a script that has no `#!` line, as git does.
_WITHOUT_UPLOADING = ("sh", "-c", 'GIT_LFS_SKIP_PUSH=1 exec "$@"', _NAME)


class Hook(Struct, frozen=True, kw_only=True):
    """A command for the top folder of a worktree."""

    words: list[str]
    stdin: bytes


class Push:
    """Of one commit to one ref. `old` is what the remote has there."""

    def __init__(
        self, repository: Repository, remote: str, ref: str, old: str | None, new: str
    ) -> None:
        self._repository, self._remote = repository, remote
        self._line = f"{new} {new} {ref} {old or '0' * len(new)}\n"  # as githooks(5) has it

    def hook(self) -> Hook | None:
        repository = self._repository
        if repository.has_hook_setting(_NAME):
            how = ("hook", "run", "--to-stdin=/dev/stdin", _NAME, "--")
            program = [*repository.git_with_hooks(), *how]
        elif repository.has_hook(_NAME):
            program = [str(repository.hooks / _NAME)]
        else:
            return None
        remote, url = self._arguments()
        words = [*_WITHOUT_UPLOADING, *program, remote, _LOGIN.sub(r"\1", url)]
        return Hook(words=words, stdin=os.fsencode(self._line))

    def upload_lfs_objects(self, timeout: float) -> None:
        """What the hook of Git LFS does. Raises Obstructed."""
        git = self._repository.git
        is_installed = bool(git.ask("config", "filter.lfs.clean").out)
        if is_installed and any(self._repository.lfs_store.glob("objects/??/??/*")):
            sent = git.ask("lfs", _NAME, *self._arguments(), stdin=self._line, timeout=timeout)
            if sent.status:
                raise Obstructed(f"its Git LFS files cannot be uploaded: {sent.complaint}")

    def _arguments(self) -> tuple[str, str]:
        return self._remote, self._repository.git("remote", "get-url", "--push", self._remote)
