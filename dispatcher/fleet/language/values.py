"""What each kind of value means. A reader returns the meaning, or raises a Mistake."""

import json
import re
import shlex
from collections.abc import Sequence

from dispatcher.fleet.language.diagnostics import (
    Code,
    Edit,
    Mistake,
    either,
    likely_meant,
    quoted,
)
from dispatcher.fleet.language.syntax import Entry, Word
from dispatcher.fleet.placement import LAST_WORKER
from dispatcher.run.config import DRIVERS
from events import limits
from events.errors import BadInput
from events.times import parse_duration
from events.values import Millis

RUN_BYTES = 16 * 1024
MOST_RESTARTS = 1_000_000
MOST_COPIES = 1024
_FOREIGN_QUOTES = ("''", "“”")
_UNPASSABLE = re.compile("[\x00\ud800-\udfff]")


def text(word: Word) -> str:
    """A string's content; a name or a number as it is spelled."""
    if word.kind == "UNQUOTED":
        raise _unquoted(word)
    if word.kind != "STRING":
        return word.text
    try:
        content: str = json.loads(word.text, strict=False)
    except json.JSONDecodeError:
        message = r"Expected one of the escapes `\"`, `\\`, `\n`, `\t` or `\uXXXX` in this string."
        fix = r"Write `\\` for a backslash."
        raise Mistake(Code.SYNTAX_ERROR, word.span, message, fix) from None
    if character := _UNPASSABLE.search(content):
        message = f"A command cannot be given the character {quoted(character[0])}."
        raise Mistake(Code.INVALID_VALUE, word.span, message, "Remove it.")
    return content


def affinity(entry: Entry) -> str:
    if _spelling(entry) == "pinned":
        message = "`pinned` is not an affinity: expected `sticky` or `elastic`."
        fix = "Write `sticky`, which pins an agent to one worker."
        span = entry.value.span
        raise Mistake(Code.UNKNOWN_AFFINITY_VALUE, span, message, fix, Edit(span, "sticky"))
    return _one_of(entry, ("sticky", "elastic"), "an affinity", Code.UNKNOWN_AFFINITY_VALUE)


def priority(entry: Entry) -> str:
    return _one_of(entry, ("high", "normal", "low"), "a priority", Code.INVALID_VALUE)


def cohort(entry: Entry) -> None:
    message = "`cohort` is reserved: an agent cannot yet be pinned to a set of workers."
    fix = "Remove it. `worker = N` pins an agent to one worker."
    raise Mistake(Code.UNSUPPORTED_IN_V1_1, entry.span, message, fix, Edit(entry.removal, ""))


def worker(entry: Entry) -> int:
    return _whole_number(entry, LAST_WORKER)


def restart(entry: Entry) -> int:
    return _whole_number(entry, MOST_RESTARTS)


def count(entry: Entry) -> int:
    return _whole_number(entry, MOST_COPIES, least=1)


def driver(entry: Entry) -> str:
    if (in_quotes := _spelling(entry).strip('"')) in DRIVERS:
        return in_quotes
    return _one_of(entry, DRIVERS, "a driver", Code.INVALID_VALUE)


def duration(entry: Entry) -> Millis:
    try:
        length = parse_duration(_spelling(entry).strip('"'))
    except BadInput:
        length = 0
    if not length:
        message = f"`{entry.key.text}` takes a duration from 1 ms to 365 days, not {_shown(entry)}."
        raise _invalid(entry, message, "Write it like `500ms`, `30s`, `10m` or `2h`.")
    return length


def labels(entry: Entry) -> tuple[str, ...]:
    names = _texts(entry)
    try:
        limits.check_labels(names)
    except BadInput as error:
        raise _invalid(
            entry, error.message, 'Write it like `"docs"` or `["docs", "api"]`.'
        ) from None
    return names


def parent(entry: Entry) -> str:
    fix = 'Write one ticket id, like `"epic-1"`.'
    if entry.value.shape != "single":
        raise _invalid(entry, f"`parent` takes one ticket id, not {_shown(entry)}.", fix)
    ticket = text(entry.value.words[0])
    try:
        limits.check_name("parent id", ticket)
    except BadInput as error:
        raise _invalid(entry, error.message, fix) from None
    return ticket


def command(entry: Entry) -> tuple[str, ...]:
    """A list is the words themselves; a string is split as a shell would, and no more."""
    words = _texts(entry)
    try:
        limits.check_text("command", " ".join(words), RUN_BYTES)
        if entry.value.shape == "single":
            words = tuple(shlex.split(words[0]))
    except BadInput as error:
        raise _invalid(entry, error.message, "Move it into a script.") from None
    except ValueError as error:
        message = f"This command cannot be split into words: {str(error).lower()}."
        raise _invalid(entry, message, 'Mend it, or list the words: `["sh", "a b"]`.') from None
    if not words or not words[0].strip():
        raise _invalid(entry, "`run` names no program.", 'Write it like `"./agent.sh --fast"`.')
    return words


def _texts(entry: Entry) -> tuple[str, ...]:
    if entry.value.shape == "expression":
        message = f"`{entry.key.text}` takes a string or a list, not {_shown(entry)}."
        raise _invalid(entry, message, "Put it in double quotes.")
    return tuple(map(text, entry.value.words))


def _one_of(entry: Entry, choices: Sequence[str], what: str, code: Code) -> str:
    spelling = _spelling(entry)
    if spelling in choices:
        return spelling
    span = entry.value.span
    listed = either([f"`{choice}`" for choice in choices])
    message = f"{_shown(entry)} is not {what}: expected {listed}."
    if meant := likely_meant(spelling, choices):
        raise Mistake(code, span, message, f"Write `{meant}`.", Edit(span, meant))
    raise Mistake(code, span, message, f"Write {listed}.")


def _whole_number(entry: Entry, most: int, least: int = 0) -> int:
    spelling = _spelling(entry)
    if re.fullmatch("[0-9]{1,20}", spelling) and least <= int(spelling) <= most:
        return int(spelling)
    wanted = f"a literal number from {least} to {most}"
    message = f"`{entry.key.text}` takes {wanted}, not {_shown(entry)}."
    raise _invalid(entry, message, f"Write it like `{entry.key.text} = 1`.")


def _spelling(entry: Entry) -> str:
    words = [word.text for word in entry.value.words]
    return f"[{', '.join(words)}]" if entry.value.shape == "list" else " ".join(words)


def _shown(entry: Entry) -> str:
    return quoted(_spelling(entry))


def _invalid(entry: Entry, message: str, fix: str) -> Mistake:
    return Mistake(Code.INVALID_VALUE, entry.value.span, message, fix)


def _unquoted(word: Word) -> Mistake:
    misquoted = len(word.text) > 1 and word.text[0] + word.text[-1] in _FOREIGN_QUOTES
    string = json.dumps(word.text[1:-1] if misquoted else word.text, ensure_ascii=False)
    message = f"Expected a string, a number or a name, but found {quoted(word.text)}."
    fix = f"Use straight double quotes: {quoted(string)}."
    return Mistake(Code.SYNTAX_ERROR, word.span, message, fix, Edit(word.span, string))
