"""The program that does the confining, and whether it works on this machine."""

import shutil
import subprocess
import sys

from dispatcher.run.sandbox.mounts import Mounts
from events.errors import BadInput

# Not --new-session or --die-with-parent: a command has no terminal, and stays in the process group
# that the guard stops and ends, with time to clean up after SIGTERM.
ISOLATION = ("--unshare-all", "--share-net", "--cap-drop", "ALL")
_TRIAL_SECONDS = 30


def working_bubblewrap() -> str:
    """Its path. Raises BadInput if it is missing, or this machine does not let it work."""
    if sys.platform != "linux":
        raise _no_sandbox("the sandbox needs Linux", "")
    if (path := shutil.which("bwrap")) is None:
        raise _no_sandbox("bubblewrap is not installed", "Install the package bubblewrap.")
    trial = [path, *ISOLATION, *Mounts().options(), "--", "/bin/sh", "-c", ":"]
    hint = "It needs user namespaces, which most containers and some AppArmor profiles forbid."
    try:
        done = subprocess.run(
            trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TRIAL_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _no_sandbox(f"bubblewrap does not run ({error})", "Install it again.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split()).removesuffix(".")
        raise _no_sandbox(f"bubblewrap does not work here ({said})", hint)
    return path


def _no_sandbox(cause: str, hint: str) -> BadInput:
    return BadInput("no_sandbox", cause, hint)
