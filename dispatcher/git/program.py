"""Calling the `git` program."""

import contextlib
import errno
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from msgspec import Struct

from events.errors import BadInput, WarpError

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
"""Set inside a hook or an alias, they would turn git in a worktree on the user's checkout."""

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    **{f"GIT_{how}_PATHSPECS": "0" for how in ("LITERAL", "GLOB", "NOGLOB", "ICASE")},
    "LANGUAGE": "en",  # some answers are told apart by their words
}
_FULL = re.compile(
    "No space left on device|quota exceeded|Out of diskspace"
    "|unable to write (new.index file|file [^:]*$)",  # for these git gives no cause
    re.IGNORECASE | re.MULTILINE,
)
_NO_IDENTITY = re.compile("^(Author|Committer) identity unknown", re.MULTILINE)
_LEAST_FREE = 256 * 1024
_FATAL = 128


class Obstructed(WarpError):
    """git cannot go on for now, through no fault of the work. The same call may be made again."""

    def __init__(self, cause: str) -> None:
        super().__init__("obstructed", cause)


class GitError(WarpError):
    """git failed where it should not have."""

    def __init__(self, message: str) -> None:
        super().__init__("git_failed", message)


@contextlib.contextmanager
def _full_disk_obstructs() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Obstructed(f"the disk is full: {error}") from error


needs_space = _full_disk_obstructs()
"""Decorates a function that writes files, so that it raises Obstructed if the disk is full."""


def check_space(folder: Path) -> None:
    """Raise Obstructed if its disk is full."""
    with contextlib.suppress(OSError):
        disk = os.statvfs(folder)
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < _LEAST_FREE:
            raise Obstructed(f"the disk is full: there is no room in {folder}")


class Answer(Struct, frozen=True):
    status: int
    out: str
    error: str

    @property
    def complaint(self) -> str:
        """What git said, on one line and without its advice."""
        lines = (self.error or self.out).splitlines()
        return " ".join(" ".join(line for line in lines if not line.startswith("hint:")).split())


def look_up(*words: str, folder: Path | None = None) -> str:
    """What git would print for the user, or nothing if it fails or is not installed.

    It is for questions such as `rev-parse`, which start no other program, and it needs no disk.
    """
    try:
        done = subprocess.run(["git", *words], capture_output=True, cwd=folder)
    except OSError:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout.rstrip(b"\n"))


class Git:
    """git in one folder, with `options` before every subcommand."""

    def __init__(
        self, folder: Path, *options: str, variables: Mapping[str, str] | None = None
    ) -> None:
        self.folder, self._options = folder, options
        ours = {name: text for name, text in os.environ.items() if name not in REPOSITORY_VARIABLES}
        self._environment = ours | _UNATTENDED | dict(variables or {})

    def __call__(self, *words: str, stdin: str | IO[bytes] = "") -> str:
        """What it printed, less the last line end. Raises GitError if it fails."""
        answer = self.ask(*words, stdin=stdin)
        if answer.status:
            raise self.failure(words[0], answer)
        return answer.out

    def failure(self, subcommand: str, answer: Answer) -> GitError | Obstructed:
        if _NO_IDENTITY.search(answer.error):
            return Obstructed("git does not know whose name to put on a commit")
        if full := self._full_disk(answer):
            return full
        return GitError(f"`git {subcommand}` failed in {self.folder}: {answer.complaint}")

    @contextlib.contextmanager
    def output_of(self, *words: str, stdin: str = "") -> Iterator[IO[bytes]]:
        """What it printed, byte for byte, in a file. Raises GitError if it fails."""
        with self._run(words, stdin, None) as (status, out, error):
            if status:
                raise self.failure(words[0], Answer(status, "", error))
            yield out

    def blob(self, name: str) -> bytes:
        """A stored file, byte for byte."""
        with self.output_of("cat-file", "blob", name) as file:
            return file.read()

    def fields(self, *words: str) -> list[str]:
        """The output of a command that was given -z."""
        return self(*words).split("\0")[:-1]

    def ask(self, *words: str, stdin: str | IO[bytes] = "", timeout: float | None = None) -> Answer:
        """A failure is an answer too, unless a full disk caused it: that raises Obstructed."""
        try:
            with self._run(words, stdin, timeout) as (status, out, error):
                answer = Answer(status, os.fsdecode(out.read()).removesuffix("\n"), error)
        except subprocess.TimeoutExpired:
            return Answer(status=_FATAL, out="", error=f"no answer came in {timeout:g} s")
        # With a lower status git has answered, and may be quoting a hook or a commit's subject.
        if answer.status >= _FATAL and (full := self._full_disk(answer)):
            raise full
        return answer

    def _full_disk(self, answer: Answer) -> Obstructed | None:
        if _FULL.search(answer.error):
            return Obstructed(f"the disk is full: git says in {self.folder}: {answer.complaint}")
        try:
            check_space(self.folder)
            check_space(Path(tempfile.gettempdir()))  # then git could not even say so
        except Obstructed as full:
            return full
        return None

    @contextlib.contextmanager
    def _run(
        self, words: tuple[str, ...], stdin: str | IO[bytes], timeout: float | None
    ) -> Iterator[tuple[int, IO[bytes], str]]:
        """Its exit status, its output and its error messages."""
        # Files, not pipes, which a hook's background job would hold open.
        with _scratch_file() as out, _scratch_file() as error:
            try:
                process = subprocess.Popen(
                    ["git", "-C", self.folder, *self._options, *words],
                    env=self._environment,
                    stdin=subprocess.PIPE if isinstance(stdin, str) else stdin,
                    stdout=out,
                    stderr=error,
                    # Ctrl-C, or a kill of the run's group, must not leave git half-way.
                    start_new_session=True,
                )
            except FileNotFoundError:
                raise BadInput("no_git", "git is not on the PATH.", "Install it.") from None
            with process:
                try:
                    process.communicate(
                        os.fsencode(stdin) if isinstance(stdin, str) else None, timeout
                    )
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)  # with the signer or ssh that hangs
                    raise
            out.seek(0)
            error.seek(0)
            yield process.returncode, out, error.read().decode(errors="replace")


@needs_space
def _scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile()
