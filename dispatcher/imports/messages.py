"""How an import words what is wrong with a file, and where."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from events.errors import BadInput

WAITS_FOR = "waits for "
ASSIGNED_TO = "assigned to "


def fault(line: int, cause: str, hint: str = "", code: str = "bad_input") -> BadInput:
    return BadInput(code, f"line {line}: {cause}", hint)


def merge_conflict(line: int) -> BadInput:
    return fault(line, "This is a merge conflict marker.", "Resolve the conflict first.")


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Says which file a fault is in."""
    try:
        yield
    except OSError as error:
        raise BadInput("bad_input", f"Cannot read {file}: {error.strerror}.") from None
    except BadInput as error:
        raise BadInput(error.code, f"{file}, {error.message}", error.hint) from None


@contextmanager
def within_memory() -> Iterator[None]:
    """A file under the limit can still be more than a small machine can hold."""
    try:
        yield
    except MemoryError as error:
        error.__traceback__ = None  # lets go of what filled the memory
        cause = "There is not enough memory to import this much at once."
        raise BadInput("too_large", cause, "Import it in parts.") from None


def unreadable(what: str, value: object, hint: str) -> BadInput:
    """A value that means nothing. Whoever knows its line adds that."""
    return BadInput("bad_input", f"{quoted(value)} is not {what}.", hint)


def quoted(value: object) -> str:
    """A value for a message: short, and with its control codes spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def listing(heading: str, names: Iterable[str], advice: str = "") -> list[str]:
    """A note about these names, or none if there are none."""
    named = some(names)
    return [f"{heading}: {named}. {advice}".strip()] if named else []
