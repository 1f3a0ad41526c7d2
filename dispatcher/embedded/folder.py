"""Where a project's private store is, and what lies in it."""

import contextlib
import hashlib
import os
import re
import stat
from pathlib import Path

from dispatcher.git.program import look_up
from events.errors import BadInput, Unreachable

_MARKER = "warp-store"
_INNER = ".warp"  # where the store goes in a folder that holds other things
_DATA = "appendonlydir"
_SEAL = f"{_DATA}/.git/HEAD"  # see `Folder.protect`
_LONGEST_SOCKET_PATH = 100  # the system allows 103 to 107 bytes


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.marker = self.path / _MARKER
        self.data = self.path / _DATA
        self.manifest = self.data / "appendonly.aof.manifest"
        self.redis_lock = self.path / "redis.lock"
        self.redis_log = self.path / "redis.log"
        self.start_lock = self.path / "start.lock"
        self.users_lock = self.path / "users.lock"

    @staticmethod
    def find() -> "Folder":
        if found := _existing(_places()):
            return found
        where = f"in {named}" if (named := os.environ.get("WARP_DIR")) else "here"
        raise BadInput(
            "no_store",
            f"There is no warp store {where}.",
            "Run `warp init`, or set WARP_REDIS_URL to use a shared server.",
        )

    @staticmethod
    def for_init() -> "Folder":
        """The store that commands here would find, or else where a new one belongs."""
        places = _places()
        # Looked at first: a store that another `warp init` is making is not other content.
        occupied = _has_content(places[0])
        return _existing(places) or Folder(places[0] / _INNER if occupied else places[0])

    def create(self) -> bool:
        """Returns whether it is new."""
        if self.exists():
            return False
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.protect()
        except OSError as error:
            message = f"No store can be made in {self.path}: {error.strerror}."
            raise BadInput("bad_input", message) from None
        return True

    def exists(self) -> bool:
        return _is_store(self.path)

    def protect(self) -> None:
        """From other users, from `git add` and from `git clean`. It restores what that deletes.

        `git clean -x` spares nothing but repositories, so the data's folder is an empty one.
        """
        self.path.chmod(0o700)
        if not self.marker.exists():
            self.marker.write_text("A warp store. Stop it with `warp stop` before you move it.\n")
        if not (ignore := self.path / ".gitignore").exists():
            ignore.write_text("*\n")
        if not (seal := self.path / _SEAL).exists():
            for name in ("objects", "refs"):
                seal.with_name(name).mkdir(parents=True, exist_ok=True)
            seal.write_text("ref: refs/heads/none\n")
        self.hide_from_git()

    def hide_from_git(self) -> None:
        """Without this, `git add -A` stumbles over the data's folder after a `git clean -x`."""
        with contextlib.suppress(OSError):
            self._exclude()

    def projector_lock(self, queue: str) -> Path:
        return self.path / f"projector-{_digest(queue)}.lock"

    def projector_log(self, queue: str) -> Path:
        return self.projector_lock(queue).with_suffix(".log")

    def projector_locks(self) -> list[Path]:
        return sorted(self.path.glob("projector-*.lock"))

    def socket(self) -> Path:
        inside = self.path / "redis.sock"
        if len(os.fsencode(inside)) <= _LONGEST_SOCKET_PATH:
            return inside
        # Not TMPDIR: every agent must arrive at the same path, whatever its environment.
        outside = Path(f"/tmp/warp-{os.getuid()}")
        outside.mkdir(mode=0o700, exist_ok=True)
        found = outside.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise Unreachable("unsafe_socket", f"{outside} is not private to you.", "Remove it.")
        return outside / f"{_digest(str(self.path))}.sock"

    def _exclude(self) -> None:
        """Tell a repository around the store to ignore it, since .gitignore can be cleaned away."""
        prefix = look_up("rev-parse", "--show-prefix", folder=self.path)
        name = prefix and look_up("rev-parse", "--git-path", "info/exclude", folder=self.path)
        if not name:
            return
        line = os.fsencode("/" + re.sub(r"[][*?\\]", r"\\\g<0>", prefix))
        (excludes := self.path / name).parent.mkdir(exist_ok=True)
        with excludes.open("a+b") as file:
            file.seek(0)
            if b"\n" not in line and line not in file.read().splitlines():
                file.write(b"\n" + line + b"\n")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _existing(places: list[Path]) -> Folder | None:
    for path in (path for place in places for path in (place, place / _INNER)):
        if _is_store(path) or _is_closed_to_us(path):
            if path.stat().st_uid != os.getuid():
                message = f"{path} belongs to another user."
                raise BadInput("foreign_store", message, "Name a store of your own with WARP_DIR.")
            return Folder(path)
    return None


def _is_store(path: Path) -> bool:
    return os.path.isfile(path / _MARKER) or os.path.isfile(path / _SEAL)


def _is_closed_to_us(path: Path) -> bool:
    return os.path.isdir(path) and not os.access(path, os.X_OK)


def _has_content(path: Path) -> bool:
    try:
        return any(path.iterdir())
    except OSError:
        return False


def _places() -> list[Path]:
    if named := os.environ.get("WARP_DIR"):
        return [Path(os.path.expanduser(named))]
    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise BadInput("no_store", "The current directory has been deleted.") from None
    places = [folder / ".warp" for folder in (here, *here.parents)]
    if common := look_up("rev-parse", "--git-common-dir"):
        # A store above the repository is another project's.
        top = next((n for n, place in enumerate(places) if place.with_name(".git").exists()), 0)
        places = [Path(common, "warp"), *places[: top + 1]]
    return places
