"""What trackers and people mean by a status, a priority or a label."""

import re
import unicodedata
from collections.abc import Mapping

from dispatcher.imports import synonyms
from dispatcher.imports.formats import Format
from dispatcher.imports.messages import unreadable
from events.values import DEFAULT_PRIORITY, TERMINAL, GivenStatus


def _meaning(status: GivenStatus, words: str) -> dict[str, GivenStatus]:
    return dict.fromkeys(words.split(", "), status)


_HELD_BACK = _meaning(
    "blocked",
    "blocked, in progress, in review, review, code review, started, doing, wip, testing, claimed, "
    "parked, hooked, pinned, deferred, on hold, paused, waiting, triage, draft, icebox",
)
_BEADS = (
    _HELD_BACK | _meaning("open", ", open, ready") | _meaning("done", "closed, done, completed")
)
_TRACKERS = (
    _BEADS
    | _meaning("open", "to do, todo, new, backlog, reopened, selected for development, not started")
    | _meaning("done", "complete, finished, resolved, fixed")
    | _meaning("cancelled", "cancelled, canceled, duplicate, rejected, not planned, won't do")
    | _meaning("cancelled", "won't fix, wontfix")
    | _meaning("archived", "archived")
)
_TRACKERS |= {word: _TRACKERS[english] for word, english in synonyms.STATUSES.items()}
DEFERRED = frozenset({"deferred", "on hold", "icebox"})
"""The statuses with which a parent holds its children back."""
_STATUSES: dict[Format, dict[str, GivenStatus]] = {
    "beads": _BEADS,
    "plain": _TRACKERS | _meaning("closed", "closed"),
    "Task Master": _TRACKERS | _meaning("open", "pending"),
    "Ralph": _TRACKERS | _meaning("open", "pending, failed") | _meaning("cancelled", "skipped"),
    "Azure DevOps": _TRACKERS
    | _meaning("open", "approved, proposed")
    | _meaning("blocked", "active, committed")
    | _meaning("cancelled", "removed"),
}

_LEVELS = (
    "highest urgent blocker critical",
    "high",
    "medium normal major",
    "low minor",
    "lowest trivial backlog",
)
_PRIORITIES = {
    word: level
    for level, words in enumerate(_LEVELS)
    for word in (*words.split(), f"p{level}", str(level))
} | dict.fromkeys(("", "none", "no priority"), DEFAULT_PRIORITY)
_PRIORITIES |= {word: _PRIORITIES[english] for word, english in synonyms.PRIORITIES.items()}
_OWN_PRIORITIES: dict[Format, dict[str, int]] = {
    "Jira": {"critical": 1},  # second to Blocker there
    "Linear": {"0": DEFAULT_PRIORITY, "1": 0, "2": 1, "3": 2, "4": 3},
}
_PRIORITY_LABEL = re.compile(r"prio(?:rity)?[ :/=]+(.+)|(.+) priority|(p[0-4])(?:[ :].*)?")

AFTER = re.compile(r"`[^`]*`|\(after:? +((?:[^()]|\([^()]*\))++)\)", re.IGNORECASE)
"""Finds `(after X)`, with X as its group. Code is found too, with no group, to be passed over."""

LEFTOVERS = re.compile("\x1b\\[[0-9;]*m|[\0\ufeff\u200b]")  # colours, padding, zero widths
_ACCENTS = re.compile("(?<=[A-Za-z])[\u0300-\u036f]+")
_SLUG_CHARACTERS = 24
_YES = {"true", "yes", "y", "x", "1", "1.0", "epic"}
_NO = {"", "false", "no", "n", "0", "0.0"}
_TICKS = _YES | {"done", "completed", "\u2713", "\u2714", "\u2705"}
_DATE = re.compile(r"\d{4}|\d[/.-]\w+\.?[/.-]\d")


def keyword(text: str) -> str:
    """One spelling for `In_Progress`, ` in-progress.` and the like, without accents."""
    folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    folded = unicodedata.normalize("NFC", folded).casefold().replace("\u2019", "'")
    return " ".join(re.sub("[_-]", " ", folded).split()).rstrip(".")


def one_line(text: str) -> str:
    """A name or title as it looks: no stray spaces or line breaks, and accents composed."""
    if not text.isprintable():
        text = " ".join(LEFTOVERS.sub("", text).split())
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text.strip())


def without_after(title: str) -> str:
    return " ".join(AFTER.sub(lambda found: "" if found[1] else found[0], title).split())


def slug(title: str) -> str:
    """An id that is quick to type: a title's first words, as in `oil-the-hinges`."""
    words = re.findall(r"[^\W_]+", keyword(without_after(title[:200])).replace("'", ""))
    joined = "-".join(words)
    if len(joined) > _SLUG_CHARACTERS:
        joined = joined[: _SLUG_CHARACTERS + 1].rsplit("-", 1)[0][:_SLUG_CHARACTERS]
        joined = re.sub("(-(a|an|and|at|for|in|of|on|or|the|to|with))+$", "", joined)
    return joined or "task"


def split_list(text: str) -> tuple[str, ...]:
    return tuple(re.split("[,;\n]", text)) if text else ()


def status_of(
    word: str, category: str, source: Format, mapped: Mapping[str, GivenStatus]
) -> GivenStatus | None:
    """The meaning of a status, or None. Jira's category says how far along a custom one is."""
    spelled = keyword(word)
    if spelled in mapped:
        return mapped[spelled]
    status = _STATUSES.get(source, _TRACKERS).get(spelled)
    stage = _TRACKERS.get(keyword(category)) if category else None
    if stage == "done":
        return status if status in TERMINAL else stage
    return status if stage is None or status == "blocked" else stage


def priority_of(value: str | float | None, source: Format) -> int | None:
    """From 0 to 4, or None for a word or number that is not on the scale."""
    if value is None:
        return DEFAULT_PRIORITY
    scale = _PRIORITIES | _OWN_PRIORITIES.get(source, {})
    try:
        return scale.get(f"{float(str(value).replace(',', '.')):g}")
    except ValueError:
        spelled = keyword(str(value))
    if spelled in scale:
        return scale[spelled]
    numbered = re.fullmatch(r"(p?\d)\W+(\w+)\W*", spelled)  # `P1 - High`, `2 (Major)`
    return scale.get(numbered[2], scale.get(numbered[1])) if numbered else None


def priority_in_label(label: str) -> int | None:
    found = _PRIORITY_LABEL.fullmatch(keyword(label))
    return priority_of(found[1] or found[2] or found[3], "GitHub") if found else None


def is_ticked(value: str) -> bool:
    """Whether a cell under a heading like `Done` or `Archived` holds a yes or a date."""
    return keyword(value) in _TICKS or _DATE.search(value) is not None


def is_no(value: str) -> bool:
    return keyword(value) in _NO


def is_yes(value: str) -> bool:
    spelled = keyword(value)
    if spelled not in _YES | _NO:
        raise unreadable("yes or no", value, "`epic` marks an epic; `parent_id` names a parent.")
    return spelled in _YES
