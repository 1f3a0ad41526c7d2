"""The files that runs on one queue keep on this machine: logs, context folders and names."""

import contextlib
import fcntl
import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from dispatcher import locks
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.files import file_name
from dispatcher.redis import Server
from dispatcher.run.process.command import Command
from dispatcher.run.process.log import Log
from dispatcher.secrets import Secrets, passwords_of
from events.errors import BadInput
from events.replies import Claim
from events.values import Holder
from projections.queries.runs import Pair

LOG_DAYS = 30
ALL_LOGS_BYTES = 1024**3


class Workspace:
    """Any number of runs may share it."""

    stores: tuple[Path, ...]
    """The folders in which warp keeps its own files."""

    def __init__(self, server: Server, queue: str, secrets: Secrets | None = None) -> None:
        if isinstance(server, EmbeddedServer):
            root = server.folder.path / "runs" / file_name(queue)
            place = {"WARP_DIR": str(server)}
            self.stores = (server.folder.path, state_folder())
        else:
            root = state_folder() / "runs" / file_name(queue, str(server))
            place = {"WARP_REDIS_URL": server.url}
            self.stores = (state_folder(),)
        self.queue, self.root, self.secrets = queue, root, secrets or Secrets()
        self.secrets.add(passwords_of(server))
        # Ours, set so that `warp` in any directory reaches this queue.
        self.environment = os.environ | place | {"WARP_QUEUE": queue}
        self.logs, self._contexts = root / "logs", root / "contexts"
        self._trash, self._locks = root / "trash", root / "locks"

    def create(self) -> None:
        try:
            self.lay_out()
        except OSError as error:
            message = f"Logs cannot be kept in {self.root}: {error.strerror}."
            raise BadInput("bad_input", message, "Name another folder in WARP_DIR.") from None

    def lay_out(self) -> None:
        """Make the folders that are missing: people clear them away under a run, to free a disk."""
        self.logs.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.logs, self._contexts, self._trash, self._locks):
            folder.mkdir(exist_ok=True)

    def open_log(self, name: str) -> Log:
        return Log(self.logs / f"{name}.log", self.secrets)

    def command(self, directory: Path, log_name: str) -> Command:
        """The surroundings of a command that belongs to no attempt."""
        log = self.open_log(log_name)
        return Command(directory=directory, environment=self.environment, log=log)

    def find_log(self, recorded: str) -> Path:
        """Where the log that an attempt recorded is now: the project may have been moved."""
        here = self.logs / Path(recorded).name
        return here if here.is_file() else Path(recorded)

    def remove_old_logs(self, now: float) -> None:
        """Keep the newest that fit in `ALL_LOGS_BYTES`, and none older than `LOG_DAYS`."""
        with contextlib.suppress(FileNotFoundError):  # another run is at it too
            logs = [(log.lstat(), log) for log in self.logs.iterdir()]
            total = 0
            for stat, log in sorted(logs, key=lambda each: -each[0].st_mtime):
                total += stat.st_size
                if total > ALL_LOGS_BYTES or now - stat.st_mtime > LOG_DAYS * 86_400:
                    with contextlib.suppress(OSError):
                        log.unlink()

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
        lock = locks.take(self._locks / file_name(*names))
        try:
            yield lock is not None
        finally:
            if lock is not None:
                os.close(lock)

    def landing_on(self, branch: str) -> contextlib.AbstractContextManager[None]:
        """Says, for the length of the block, that a run will carry out rejections there."""
        return locks.shared(self._locks / file_name("landing", branch))

    def is_anyone_landing_on(self, branch: str) -> bool:
        self.create()
        with self.reserving("landing", branch) as is_free:
            return not is_free

    @contextlib.contextmanager
    def working_in(self, directory: Path, shared: bool) -> Iterator[None]:
        """Refuses if another run is at work there, on any queue, unless it is `shared`."""
        path = self.root.with_name(f"{file_name(str(directory))}.lock")
        lock = locks.take(path, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        if lock is None and not shared:
            raise BadInput(
                "directory_in_use",
                f"Another run is working in {directory}, and the two would edit the same files.",
                "Give this one its own with --worker-dir DIR, or share with --worker-dir .",
            )
        try:
            yield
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

    def contexts(self) -> dict[Path, int]:
        """Each context folder, with the time of its last use."""
        with self._rearranging():
            return {folder: folder.stat().st_mtime_ns for folder in self._contexts.iterdir()}

    def sweep(self, contexts: dict[Path, int], live_since: Iterable[Pair]) -> None:
        """Remove those of `contexts` that were found neither in use nor warm, unless used since."""
        for folder in contexts.keys() - map(self._context_of, live_since):
            self._discard_if_untouched(folder, contexts[folder])
        for folder in self._trash.iterdir():
            shutil.rmtree(folder, ignore_errors=True)

    def _context_of(self, pair: Pair) -> Path:
        return self._contexts / file_name(pair[0], pair[1] or "")

    def _rearranging(self) -> contextlib.AbstractContextManager[None]:
        return locks.exclusively(self._locks / "contexts")

    def _occupy(self, folder: Path, warm: bool) -> int | None:
        folder.mkdir(exist_ok=True)
        lock = locks.take(folder)
        if lock is None or warm or not any(folder.iterdir()):
            return lock
        os.close(lock)
        self._discard(folder)
        return self._occupy(folder, warm)

    def _discard_if_untouched(self, folder: Path, changed_at: int) -> None:
        with contextlib.suppress(FileNotFoundError), self._rearranging():
            if folder.stat().st_mtime_ns == changed_at and not locks.is_held(folder):
                self._discard(folder)

    def _discard(self, folder: Path) -> None:
        """Moving is quick, however much it holds. A sweep does the deleting."""
        folder.rename(self._trash / uuid.uuid4().hex)


def state_folder() -> Path:
    if named := os.environ.get("WARP_DIR"):
        return Path(named).expanduser().absolute()
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(state).expanduser().absolute() / "warp"
