"""Checks of the machine itself: git, free space and the open-file limit."""

import re
import resource
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from dispatcher.doctor.check import Check
from dispatcher.embedded import datafiles
from dispatcher.embedded.folder import Folder
from dispatcher.git.program import look_up
from dispatcher.presenting import counted
from events.errors import BadInput

_OLDEST_GIT = (2, 31)
_MB = 1000 * 1000
_RESERVE = 200 * _MB
_FILES_FOR_A_RUN = 64
_FILES_FOR_A_JOB = 16  # pipes, a log, locks and connections, with room to spare


def git_version() -> str:
    needed = f"--land needs git {'.'.join(map(str, _OLDEST_GIT))} or later"
    found = re.search(r"([0-9]+)\.([0-9]+)\S*", look_up("--version"))
    if found is None:
        raise BadInput("git_missing", f"{needed}, and none on PATH runs.", "Install git.")
    if (int(found[1]), int(found[2])) < _OLDEST_GIT:
        raise BadInput("git_too_old", f"{needed}, and this is {found[0]}.", "Upgrade git.")
    return f"git {found[0]}."


def low_disk(path: Path) -> str | None:
    """Why nothing more should be written to the disk that holds `path`, if that is so."""
    check = _check_disk(path)
    return check.message if check.error else None


def check_disks(paths: Iterable[Path]) -> Iterator[Check]:
    """One for each disk. The first path on a disk speaks for it, so give the store first."""
    disks: dict[int, Path] = {}
    for path in paths:
        disks.setdefault(_nearest(path).stat().st_dev, path)
    return map(_check_disk, disks.values())


def open_files(jobs: int) -> str:
    """Raises this process's own limit as far as the jobs need, where the system allows it."""
    needed = _FILES_FOR_A_RUN + jobs * _FILES_FOR_A_JOB
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < needed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except (OSError, ValueError):
            most = soft if hard == resource.RLIM_INFINITY else hard
            fit = (most - _FILES_FOR_A_RUN) // _FILES_FOR_A_JOB
            fewer = f", or run at most {counted(fit, 'job')}" if fit > 0 else ""
            raise BadInput(
                "too_few_files",
                f"Running {counted(jobs, 'job')} takes {needed} open files; the limit is {most}.",
                f"Raise the hard limit (`ulimit -Hn`, or LimitNOFILE under systemd){fewer}.",
            ) from None
    return f"The limit allows the {needed} open files of {counted(jobs, 'job')}."


def _check_disk(path: Path) -> Check:
    usage = shutil.disk_usage(_nearest(path))
    # Redis compacts a store by writing a second copy, and exits if it cannot write.
    stores = map(Folder, (path, *path.absolute().parents))
    data = next((datafiles.size(store) for store in stores if store.marker.is_file()), 0)
    reserve = min(_RESERVE, usage.total // 10) + data
    free = f"The disk that holds {path} has {usage.free // _MB:,} MB free"
    message = f"{free}, and a run pauses below {reserve // _MB:,} MB."
    if usage.free < reserve:
        return Check("disk", "failed", message, "Free some space.", "disk_full")
    if usage.free < 5 * reserve:
        return Check("disk", "warning", message, "Free some space before a long night.")
    return Check("disk", "ok", f"{free}.")


def _nearest(path: Path) -> Path:
    """A folder that is yet to be made will lie on the disk of the nearest that exists."""
    return next(each for each in (path, *path.absolute().parents) if each.exists())
