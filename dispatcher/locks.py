"""Locks that a process holds for its whole life, and that a child can be born holding.

They are plain `flock`s: the kernel drops one when its holder dies, however it dies.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path


def take(path: Path, mode: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> int | None:
    """A descriptor that holds the lock, or None if someone else does."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def exclusively(path: Path) -> AbstractContextManager[None]:
    return _held(path, fcntl.LOCK_EX)


def shared(path: Path) -> AbstractContextManager[None]:
    return _held(path, fcntl.LOCK_SH)


@contextmanager
def _held(path: Path, mode: int) -> Iterator[None]:
    descriptor = take(path, mode)
    assert descriptor is not None
    try:
        yield
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    descriptor = take(path, fcntl.LOCK_SH | fcntl.LOCK_NB)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def holder(path: Path) -> int | None:
    """The id of the process that holds a lock."""
    return int(path.read_text() or 0) or None if is_held(path) else None


def sign(descriptor: int, pid: int) -> None:
    """At a fixed width, so that signing again needs no more of the disk."""
    os.pwrite(descriptor, f"{pid:<10}".encode(), 0)
