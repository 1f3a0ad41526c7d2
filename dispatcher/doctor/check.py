"""The result of one check, and what a run does about it."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from events.errors import BadInput, Unreachable, WarpError


class Check(Struct, frozen=True):
    """`hint` says how to mend it, and `error` is the code with which a run would refuse."""

    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    hint: str = ""
    error: str | None = None


def checked(name: str, look: Callable[[], str]) -> Check:
    """`look` says what it found, or raises what is wrong."""
    try:
        return Check(name, "ok", look())
    except WarpError as error:
        return Check(name, "failed", error.message, error.hint, error.code)


def require(checks: Iterable[Check]) -> list[str]:
    """Raises the first failure. Returns the warnings."""
    warnings = []
    for check in checks:
        if check.error is not None:
            kind = Unreachable if check.name in ("redis", "store", "disk") else BadInput
            raise kind(check.error, check.message, check.hint)
        if check.status == "warning":
            warnings.append(f"{check.message} {check.hint}".strip())
    return warnings
