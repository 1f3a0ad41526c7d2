"""What can be wrong with a fleet file."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from enum import Enum
from typing import Literal

from msgspec import Struct

from dispatcher.fleet.language.source import Span

_LONGEST_QUOTE = 40


class Code(Enum):
    SYNTAX_ERROR = "MT1001"
    LIMIT_EXCEEDED = "MT1002"
    AFFINITY_PIN_CONFLICT = "MT2032"
    DUPLICATE_WITH_ENTRY = "MT2033"
    UNKNOWN_AFFINITY_VALUE = "MT2034"
    UNSUPPORTED_IN_V1_1 = "MT2035"
    AFFINITY_CONFLICTS_DETERMINISTIC = "MT2036"
    DUPLICATE_NAME = "MT2040"
    UNKNOWN_ENTRY = "MT2041"
    INVALID_VALUE = "MT2042"
    DRIVER_WITH_RUN = "MT2043"
    PRIORITY_RESERVED = "MT3001"
    STICKY_UNDER_ELASTIC_SUPERVISOR = "MT3002"
    SHELL_SYNTAX_IN_RUN = "MT3003"
    FILTERS_MATCH_NOTHING = "MT3004"
    INVALID_WORKER_PIN = "MT5021"

    @property
    def title(self) -> str:
        return self.name.lower()

    @property
    def severity(self) -> Literal["error", "warning"]:
        return "warning" if self.value.startswith("MT3") else "error"


class Edit(Struct, frozen=True):
    """Put `text` in place of the span."""

    span: Span
    text: str


class Diagnostic(Struct, frozen=True):
    """One problem. `fix` says what to do; `edit` does it, where there is one clear way."""

    code: Code
    span: Span
    message: str
    fix: str
    edit: Edit | None = None

    @property
    def is_error(self) -> bool:
        return self.code.severity == "error"


class Mistake(Exception):
    """Gives up on one entry or argument, so that checking can go on with the next."""

    def __init__(
        self, code: Code, span: Span, message: str, fix: str, edit: Edit | None = None
    ) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, span, message, fix, edit)


def in_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(sorted(diagnostics, key=lambda diagnostic: diagnostic.span.start))


def visible(text: str) -> str:
    """Spell out control codes and invisible characters, which are often the very mistake."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def quoted(text: str) -> str:
    """The user's text, fit to stand in a message."""
    shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
    return f"`{visible(shown)}`"


def either(choices: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))


def likely_meant(word: str, known: Iterable[str]) -> str | None:
    matches = get_close_matches(word[:_LONGEST_QUOTE].lower(), list(known), n=1, cutoff=0.7)
    return matches[0] if matches else None
