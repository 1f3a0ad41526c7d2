"""Starting the embedded processes, each born holding its lock."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from dispatcher import locks
from dispatcher.embedded import datafiles
from dispatcher.embedded.folder import Folder
from dispatcher.embedded.program import redis_environment, redis_program
from events.errors import BadInput, Unreachable
from events.times import parse_duration
from events.values import Millis

_SHORTEST_IDLE: Millis = 500  # for the command that started the store to send its request
_LEAVING = 30.0
_LARGEST_LOG = 4 * 1024 * 1024


def idle_exit() -> Millis:
    """For how long a store may be left alone before its processes exit."""
    try:
        return max(_SHORTEST_IDLE, parse_duration(os.environ.get("WARP_IDLE_EXIT") or "10m"))
    except BadInput as error:
        raise BadInput(error.code, f"WARP_IDLE_EXIT: {error.message}", error.hint) from None


def start_redis(folder: Folder) -> None:
    idle = idle_exit()
    settings = {
        "port": "0",
        "unixsocket": str(folder.socket()),
        "unixsocketperm": "700",
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory-policy": "noeviction",
        "save": "",
    }
    options = [word for name, value in settings.items() for word in (f"--{name}", value)]
    command = [redis_program().path, *options]
    folder.protect()  # a copied or unpacked store may have lost some of that
    writing = _await_data(folder)
    watching, living = os.pipe()
    try:
        datafiles.check_whole(folder)
        pid = _start(command, folder, folder.redis_lock, (living, writing), redis_environment())
        script = Path(__file__).with_name("watchman.py")
        watched = map(str, (folder.marker, folder.users_lock, pid, idle / 1000))
        watchman = [sys.executable, "-I", "-S", str(script), *watched]
        _detach(watchman, cwd="/", stdin=watching, stdout=subprocess.DEVNULL)
    finally:
        for descriptor in (watching, living, writing):
            os.close(descriptor)


def start_projector(folder: Folder, queue: str) -> None:
    # -P: a folder named `events` in the working directory must not stand in for ours.
    command = [sys.executable, "-P", "-m", "dispatcher.embedded.daemon", str(folder.path), queue]
    _start(command, folder, folder.projector_lock(queue))


def _await_data(folder: Folder) -> int:
    """`git clean` deletes the lock files of a running Redis, which then takes a moment to leave."""
    give_up = time.monotonic() + _LEAVING
    while (descriptor := locks.take(folder.data)) is None:
        if time.monotonic() > give_up:
            message = f"A Redis that warp has lost track of still writes to {folder.data}."
            raise Unreachable("start_failed", message, "End that redis-server process.")
        time.sleep(0.02)
    return descriptor


def _start(
    command: list[str],
    folder: Folder,
    lock: Path,
    inherited: tuple[int, ...] = (),
    env: dict[str, str] | None = None,
) -> int:
    """The caller has the start lock, and has seen that nobody holds `lock` for good."""
    log = lock.with_suffix(".log")
    descriptor = locks.take(lock, fcntl.LOCK_EX)
    assert descriptor is not None
    try:
        locks.sign(descriptor, 0)  # on a full disk this fails before there is a process to lose
        if log.exists() and log.stat().st_size > _LARGEST_LOG:
            log.replace(log.with_suffix(".log.1"))
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "env": env}
            pid = _detach(command, cwd=folder.path, pass_fds=[descriptor, *inherited], **streams)
        locks.sign(descriptor, pid)
    finally:
        os.close(descriptor)
    return pid


def _detach(command: list[str], **options: Any) -> int:
    process = subprocess.Popen(
        command, stderr=subprocess.STDOUT, start_new_session=True, umask=0o077, **options
    )
    # A long-lived client would otherwise keep a zombie for each daemon that has exited.
    threading.Thread(target=process.wait, daemon=True).start()
    return process.pid
