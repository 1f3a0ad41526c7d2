"""Running a command in a process group of its own, none of which outlives the run."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

GRACE = 3
"""The seconds between asking a group to end and killing it."""
_POLL = 0.05

# Its input closes when warp dies, however that happens. The last line read names the group to end.
_GUARD = f"""
while read -r line; do group=$line; done
[ -n "$group" ] && kill -s TERM -- "-$group" || exit 0
kill -s CONT -- "-$group"
sleep {GRACE}
kill -s KILL -- "-$group"
"""


class Launcher:
    """Runs one command at a time, beside a guard process that ends it if warp is killed."""

    def __init__(self) -> None:
        self._guard: subprocess.Popen[bytes] | None = None
        self._group: int | None = None

    async def run(
        self,
        command: Sequence[str],
        directory: Path,
        environment: Mapping[str, str],
        stdin: IO[bytes],
        output: IO[bytes],
        halt: "asyncio.Future[Any]",
    ) -> int | None:
        """Its exit status, or None if `halt` came first. Raises OSError if it cannot start."""
        guard = self._guard_input()
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=directory,
                env=environment,
                stdin=stdin,
                stdout=output,
                stderr=output,
                # With no terminal, it gets no Ctrl-C and cannot hang on a password prompt.
                start_new_session=True,
                # The child reports itself, so there is no moment at which it runs unguarded.
                preexec_fn=lambda: os.write(guard, b"%d\n" % os.getpid()),
            )
            self._group = process.pid
            exited = asyncio.ensure_future(process.wait())
            try:
                await asyncio.wait((exited, halt), return_when="FIRST_COMPLETED")
                return process.returncode
            finally:
                await self._end_group()
                await exited
        finally:
            self._group = None
            with contextlib.suppress(BrokenPipeError):
                os.write(guard, b"\n")

    def signal(self, number: int) -> bool:
        """Signal the running command's group. Returns whether any of it is left."""
        if self._group is None:
            return False
        try:
            os.killpg(self._group, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def close(self) -> None:
        if self._guard is not None:
            self._guard.communicate()
            self._guard = None

    async def _end_group(self) -> None:
        """Also after a clean exit: what a command left running has no claim to work under."""
        if self._group is None or not self.signal(signal.SIGTERM):
            return
        self.signal(signal.SIGCONT)
        try:
            for _ in range(round(GRACE / _POLL)):
                await asyncio.sleep(_POLL)
                if not (self.signal(0) and await asyncio.to_thread(_has_life, self._group)):
                    return
        finally:
            self.signal(signal.SIGKILL)

    def _guard_input(self) -> int:
        if self._guard is None or self._guard.poll() is not None:
            self.close()
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD],
                cwd="/",
                env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert self._guard.stdin is not None
        return self._guard.stdin.fileno()


def _has_life(group: int) -> bool:
    """Signals also reach the dead that nobody has collected, as in a container with no init."""
    import psutil  # slow to load, and most commands leave nothing behind

    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
