"""The files that runs on one queue keep on this machine: logs, context folders and names."""

import contextlib
import fcntl
import hashlib
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dispatcher.embedded import locks
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.redis import Server
from events.errors import BadInput
from events.replies import Claim
from events.values import Holder, TicketId

Pair = tuple[Holder, TicketId | None]


class Workspace:
    """Any number of runs may share it."""

    def __init__(self, server: Server, queue: str) -> None:
        if isinstance(server, EmbeddedServer):
            root = server.folder.path / "runs" / _file_name(queue)
        else:
            root = _state_folder() / "runs" / _file_name(queue, str(server))
        self.logs, self._contexts = root / "logs", root / "contexts"
        self._trash, self._locks = root / "trash", root / "locks"
        try:
            self.lay_out()
        except OSError as error:
            message = f"Logs cannot be kept in {root}: {error.strerror}."
            raise BadInput("bad_input", message, "Name another folder in WARP_DIR.") from None

    def lay_out(self) -> None:
        """Make the folders that are missing: people clear them away under a run, to free a disk."""
        self.logs.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.logs, self._contexts, self._trash, self._locks):
            folder.mkdir(exist_ok=True)

    def log_file(self, claim: Claim) -> Path:
        return self.logs / f"{_readable(claim.id)}.{claim.claim}.log"

    @contextlib.contextmanager
    def own_name(self, stem: str) -> Iterator[str]:
        """The first of `stem`, `stem2`... that no live run has, so a restart is still warm."""
        for name in itertools.chain([stem], (f"{stem}{n}" for n in itertools.count(2))):
            with self.reserving(name) as reserved:
                if reserved:
                    yield name
                    return

    @contextlib.contextmanager
    def reserving(self, *names: str) -> Iterator[bool]:
        """Whether no other live run has reserved the same."""
        lock = locks.take(self._locks / _file_name(*names))
        try:
            yield lock is not None
        finally:
            if lock is not None:
                os.close(lock)

    @contextlib.contextmanager
    def context(self, holder: Holder, claim: Claim) -> Iterator[Path]:
        """The holder's folder for the claim's parent: as it was left if warm, else empty."""
        folder = self._context_of((holder, claim.parent_id))
        self.lay_out()
        with self._rearranging():
            lock = self._occupy(folder, claim.warm)
            if lock is None:  # another run is working there under the same holder's name
                folder = self._contexts / uuid.uuid4().hex
                lock = self._occupy(folder, warm=False)
        assert lock is not None
        try:
            yield folder
        finally:
            with contextlib.suppress(OSError):
                os.utime(lock)  # tells a sweep under way that its news is stale
            os.close(lock)

    def sweep(self, live_pairs: Callable[[], Iterable[Pair]]) -> None:
        """Remove the context folders that are neither in use nor warm."""
        with contextlib.suppress(FileNotFoundError):
            with self._rearranging():
                before = {folder: folder.stat().st_mtime_ns for folder in self._contexts.iterdir()}
            for folder in before.keys() - map(self._context_of, live_pairs() if before else ()):
                self._discard_if_untouched(folder, before[folder])
            for folder in self._trash.iterdir():
                shutil.rmtree(folder, ignore_errors=True)

    def _context_of(self, pair: Pair) -> Path:
        return self._contexts / _file_name(pair[0], pair[1] or "")

    def _rearranging(self) -> contextlib.AbstractContextManager[None]:
        return locks.exclusively(self._locks / "contexts")

    def _occupy(self, folder: Path, warm: bool) -> int | None:
        folder.mkdir(exist_ok=True)
        lock = _lock(folder)
        if lock is None or warm or not any(folder.iterdir()):
            return lock
        os.close(lock)
        self._discard(folder)
        return self._occupy(folder, warm)

    def _discard_if_untouched(self, folder: Path, changed_at: int) -> None:
        with contextlib.suppress(FileNotFoundError), self._rearranging():
            if (lock := _lock(folder)) is not None:
                os.close(lock)
                if folder.stat().st_mtime_ns == changed_at:
                    self._discard(folder)

    def _discard(self, folder: Path) -> None:
        """Moving is quick, however much it holds. A sweep does the deleting."""
        folder.rename(self._trash / uuid.uuid4().hex)


def _lock(folder: Path) -> int | None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _state_folder() -> Path:
    if named := os.environ.get("WARP_DIR"):
        return Path(named).expanduser().absolute()
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(state).expanduser().absolute() / "warp"


def _file_name(*names: str) -> str:
    """Names may hold anything, so the readable part is only a hint and the digest decides."""
    digest = hashlib.sha256(os.fsencode("\0".join(names))).hexdigest()[:12]
    return f"{_readable(names[0])}.{digest}"


def _readable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip(".-")[:60] or "_"
