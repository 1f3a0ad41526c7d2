"""Ends a store's Redis when the store is deleted or idle, even if no projector is left to do it.

It runs as a bare script, which keeps it small. Its standard input is a pipe that Redis holds
open, so it exits when Redis does.
"""

import contextlib
import fcntl
import os
import select
import signal
import sys
import time

_LOOK_EVERY = 1.0
_GRACE = 3.0  # a command that is starting the store may be held up for a moment


def watch(marker: str, users_lock: str, redis: int, idle: float) -> None:
    # Kept open, so that a new store in the same place cannot get the same inode.
    with contextlib.suppress(OSError), open(marker) as original, open(users_lock) as users:
        wanted_at, touched = time.monotonic(), 0
        while os.path.samestat(os.fstat(original.fileno()), os.stat(marker)):
            before, touched = touched, os.stat(users_lock).st_mtime_ns
            if touched != before or _is_shared(users.fileno()):
                wanted_at = time.monotonic()
            elif time.monotonic() - wanted_at > idle + _GRACE:
                break
            if _redis_ends(_LOOK_EVERY):
                return
    if not _redis_ends(0):
        os.kill(redis, signal.SIGTERM)


def _is_shared(lock: int) -> bool:
    """Each projector holds it for as long as it lives."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(lock, fcntl.LOCK_UN)
    return False


def _redis_ends(within: float) -> bool:
    return bool(select.select([sys.stdin], [], [], within)[0])


if __name__ == "__main__":
    watch(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
