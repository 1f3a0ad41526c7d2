"""Finding a redis-server that is new enough, and saying how to install one."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator

from msgspec import Struct

from dispatcher.redis.fitness import NEEDED, is_too_old
from events.errors import Unreachable

_NAMES = ("redis-server", "valkey-server")
_INSTALLERS = {
    "brew": "brew install redis",
    "apt-get": "sudo apt-get install redis-server",
    "dnf": "sudo dnf install valkey",
    "pacman": "sudo pacman -S valkey",
    "apk": "sudo apk add redis",
    "zypper": "sudo zypper install redis",
    "pkg": "sudo pkg install redis",
}
_ANYWHERE = "conda install -c conda-forge redis-server"
_SHARED = "or set WARP_REDIS_URL to use a shared server."
_PATIENCE = 30.0


class Program(Struct, frozen=True):
    path: str
    version: str


def redis_program() -> Program:
    """The first on PATH that will do: a system's own is often older than one installed since."""
    faults = []
    for path in _candidates():
        version = _version(path)
        if version and not is_too_old(version):
            return Program(path, version)
        faults.append(f"{path} is version {version}" if version else f"{path} does not run")
    if faults:
        message = f"warp needs {NEEDED}, but {', and '.join(faults)}."
        hint = f"Put a newer one anywhere on PATH, as with `{_ANYWHERE}`, {_SHARED}"
        raise Unreachable("redis_too_old", message, hint)
    hint = f"Install it with `{install_command()}`, {_SHARED}"
    raise Unreachable("redis_missing", "redis-server is not on PATH.", hint)


def install_command() -> str:
    if sys.platform == "darwin":
        return _INSTALLERS["brew"]
    # PATH may be what is broken, so the system's own folders are searched too.
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/bin", "/usr/sbin", "/sbin"])
    found = (line for tool, line in _INSTALLERS.items() if shutil.which(tool, path=path))
    return next(found, _ANYWHERE)


def redis_environment() -> dict[str, str]:
    """From 7.2 on, Redis exits if the user's locale is not installed. warp needs none."""
    return {**os.environ, "LC_ALL": "C"}


def _candidates() -> Iterator[str]:
    seen = set()
    for folder in os.get_exec_path():
        for name in _NAMES:
            if (path := shutil.which(name, path=folder)) and os.path.realpath(path) not in seen:
                seen.add(os.path.realpath(path))
                yield os.path.abspath(path)  # it is started in the store's folder


def _version(path: str) -> str | None:
    try:
        said = subprocess.run(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=redis_environment(),
            timeout=_PATIENCE,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"\bv=([0-9][0-9.]*)", said.stdout)
    return found[1].decode() if found else None
