"""Whether a failed check is run again, and whether it was a flake. There is no I/O here."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from dispatcher.run.process.failing_line import failing_line
from dispatcher.run.verdict import Rejected

_PASSES_FOR_ITS_OWN = 3


def retries(given: int | None, has_seen_a_flake: bool) -> int:
    return given if given is not None else 2 if has_seen_a_flake else 1


def is_flake(
    failures: Sequence[Rejected], passes: int, retries: int, changed: Collection[str]
) -> bool | None:
    """None while the check must run again. `passes` came after the last of the `failures`."""
    own = [any(names(line_of(each), path) for path in changed) for each in failures]
    if len(failures) > retries or failures[-1].status is None or any(own[:-1]):
        return False
    return passes >= (_PASSES_FOR_ITS_OWN if own[-1] else 1) or None


def steadiest(failures: Sequence[Rejected]) -> Rejected:
    """The one to report. A failing line that every run has is the fault, not a flake beside it."""
    steady = (it for it in reversed(failures) if all(line_of(it) in run.output for run in failures))
    return next(steady, failures[-1])


def line_of(failure: Rejected) -> str:
    return failing_line(failure.output) or failure.reason


def names(line: str, path: str) -> bool:
    """Test runners name a file by its path, or as a module: `tests.test_cart.Totals`."""
    file = PurePosixPath(path)
    if file.stem not in line:  # quickly, since a change may have thousands of files
        return False
    forms = rf"{re.escape(file.name)}(?![\w-])|{re.escape(file.stem)}(::|\.\w+[.) ]|\))"
    return re.search(rf"(?<![\w-])({forms})", line) is not None
