"""Calling the `git` program."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from events.errors import BadInput, WarpError

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
"""Set inside a hook or an alias, they would turn git in a worktree on the user's checkout."""

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "LANGUAGE": "en",  # some answers are told apart by their words
}


class GitError(WarpError):
    """git failed where it should not have."""

    def __init__(self, message: str) -> None:
        super().__init__("git_failed", message)


class Answer(Struct, frozen=True):
    status: int
    out: str
    error: str

    @property
    def complaint(self) -> str:
        """What git said, on one line and without its advice."""
        lines = (self.error or self.out).splitlines()
        return " ".join(" ".join(line for line in lines if not line.startswith("hint:")).split())


class Git:
    """git in one folder, with `options` before every subcommand."""

    def __init__(
        self, folder: Path, *options: str, variables: Mapping[str, str] | None = None
    ) -> None:
        self.folder, self._options = folder, options
        ours = {name: text for name, text in os.environ.items() if name not in REPOSITORY_VARIABLES}
        self._environment = ours | _UNATTENDED | dict(variables or {})

    def __call__(self, *words: str, stdin: str = "") -> str:
        """What it printed, less the last line end. Raises GitError if it fails."""
        answer = self.ask(*words, stdin=stdin)
        if answer.status:
            raise self.failure(words[0], answer)
        return answer.out

    def failure(self, subcommand: str, answer: Answer) -> GitError:
        return GitError(f"`git {subcommand}` failed in {self.folder}: {answer.complaint}")

    def fields(self, *words: str) -> list[str]:
        """The output of a command that was given -z."""
        return self(*words).split("\0")[:-1]

    def ask(self, *words: str, stdin: str = "", timeout: float | None = None) -> Answer:
        # Files, not pipes, which a hook's background job would hold open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as error:
            try:
                status = subprocess.run(
                    ["git", "-C", self.folder, *self._options, *words],
                    env=self._environment,
                    input=os.fsencode(stdin),
                    stdout=out,
                    stderr=error,
                    timeout=timeout,
                    # Ctrl-C, or a kill of the run's group, must not leave git half-way.
                    start_new_session=True,
                ).returncode
            except subprocess.TimeoutExpired:
                return Answer(status=128, out="", error=f"no answer came in {timeout:g} s")
            except FileNotFoundError:
                raise BadInput("no_git", "git is not on the PATH.", "Install it.") from None
            out.seek(0)
            error.seek(0)
            return Answer(
                status=status,
                out=os.fsdecode(out.read()).removesuffix("\n"),
                error=error.read().decode(errors="replace"),
            )
