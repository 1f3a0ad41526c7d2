"""What the words of a heading, a label or a box say about its place in a plan."""

import re
from typing import Literal, NamedTuple

from dispatcher.imports.words import keyword

Purpose = Literal["criteria", "checks", "out of scope", "blocked"]
"""`checks` are criteria whose heading could also be that of a list of work."""

_TASK_WORDS = "(?:sub-?)?task|(?:user )?story|ticket|tarea|tarefa|t\u00e2che|aufgabe"
_TASK_WORDS += "|\u0437\u0430\u0434\u0430\u0447\u0430|\u4efb\u52a1|\u30bf\u30b9\u30af"
_SECTION_WORDS = (
    "(?:implementation |sub-?)?(?:phase|step)|stage|milestone|sprint|week|day|part|wave|iteration"
    "|epic|chunk|batch|slice|pr|fase|etapa|paso|\u00e9tape|schritt|\u044d\u0442\u0430\u043f"
    "|\u9636\u6bb5|\u30d5\u30a7\u30fc\u30ba|\u30b9\u30c6\u30c3\u30d7"
)
_COUNT = r"\d{1,4}[a-z]?(?:[.-]\d{1,3}[a-z]?)*"
_SPELLED = r"(?<= )(?:(?-i:[A-Z](?:[.-]?\d+)*|[IVX]+)|one|two|three|four|five|six|seven|eight|nine)"
_NUMBER = re.compile(
    rf"[\W_]*+(?:(?:(?P<task>{_TASK_WORDS})|(?P<section>{_SECTION_WORDS}))"
    rf"[ #-]*+(?P<count>{_COUNT}|{_SPELLED})"
    rf"|(?P<id>(?-i:(?P<letters>[A-Z][A-Z\d]{{0,9}}(?:-[A-Z]+)?-|US|T|M)){_COUNT})"
    r"|(?P<bare>\d{1,2}[a-z]?(?:[.-]\d{1,3}[a-z]?)*(?![+%])))(?![^\W_])"
    r"[*_\]`]*+(?P<sign> ?[.:)\uff1a]| *[-\u2013\u2014|] )?[*_ ]*",
    re.IGNORECASE,
)
# Headings such as `FR-001` or `UTF-8` are numbered, but are nothing to do.
_NOT_TASKS = re.compile(r"(?:N?FR|REQ|AC|SC|TC|ADR|RFC|DEC|RISK|[RQD]|UTF|SHA|ISO|GPT)-|M")
_TASK_LETTERS = ("US", "US-", "T", "T-")

_SCOPE = r"(?:(?:overall|final|global|general|project|key|technical|functional|manual|automated) )?"
_PURPOSES: dict[Purpose, str] = {
    "criteria": rf"{_SCOPE}(?:(?:acceptance|success|exit|completion|done|release|quality|test"
    r"|verification|validation) criteria|criteria|acceptance|success|ac|success metrics"
    r"|definition of done|dod|(?:done|complete) (?:when|if|means)|quality gates?|open questions"
    r"|(?:before|pre) ?(?:an? |the |each |every |you )?(?:releas|merg|commit|ship)\w*"
    r"|criterios de aceptacion|criterios de aceit\w+|criteres d'acceptation|akzeptanzkriterien"
    r"|\u9a8c\u6536\u6807\u51c6|\u5b8c\u4e86\u6761\u4ef6"
    r"|\u53d7\u3051\u5165\u308c(?:\u57fa\u6e96|\u6761\u4ef6))"
    r"(?: checklist| checks| met| (?:for|by|per) .*)?",
    "checks": rf"{_SCOPE}(?:verif(?:y|ication)(?: steps| plan| checklist)?|checkpoint"
    r"|(?:validation|review|self review|code review|qa|quality|completion|release|final|pr)"
    r" checklist)|manual (?:test(?:s|ing)?|checks|qa)(?: checklist| steps)?|final validation",
    "out of scope": r"(?:explicitly )?(?:(?:out of|not in) scope.*|non ?goals|won't (?:do|fix|have)"
    r"|(?:what we(?:'re| are) )?not (?:doing|planned|to do))(?: items| tasks| for .*)?",
    "blocked": r"(?:blocked|on hold|deferred|postponed|icebox|someday|parking lot)"
    r"(?: items| tasks| work| (?:on|by|until|to) .*)?"
    r"|future (?:work|ideas|enhancements|improvements|considerations)",
}
_PATTERNS = {purpose: re.compile(pattern) for purpose, pattern in _PURPOSES.items()}
_REMARK = re.compile(r"[(:/\uff08\uff1a\u2013\u2014].*| - .*")
_DONE_WORDS = "(?:done|completed?|finished|shipped)"
_DONE = re.compile(
    rf"(?:[(\[]|[-\u2013\u2014] )\**{_DONE_WORDS}[*)\]]*$"
    r"|(?-i:\b(?:DONE|COMPLETED?))\W*$",
    re.IGNORECASE,
)
_TICK = re.compile("[\u2705\u2713\u2714]")
_STATUS = r"(?im)^[^\w\n]*+status[^\w\n]++"
_STATUS_DONE = re.compile(rf"{_STATUS}{_DONE_WORDS}\b")
_STATUS_HELD = re.compile(rf"{_STATUS}(blocked|on hold|deferred|postponed)\b")
_ABOUT_TESTS = re.compile(
    r"\W*(?:(?!and |with )\S+ ){0,4}?\W*(?:unit-?)?test(?:s|ing)?\b(?![-./])"
    r"|.{0,40}(?:\u30c6\u30b9\u30c8|\u6d4b\u8bd5)",
    re.IGNORECASE,
)


class Numbered(NamedTuple):
    """The start of a title such as `Phase 2: Screens`, `US-001 Log in` or `2b.1 Shape`."""

    word: str
    """`phase` or `us-`, and empty for a bare number."""
    digits: str
    rest: str
    id: str
    """`US-001` as it was written. `Phase 2` is no id."""
    names_a_task: bool
    set_off: bool
    """Whether a colon or the like parts the number from the rest."""


def numbered(title: str) -> Numbered | None:
    if not (found := _NUMBER.match(title)):
        return None
    letters, rest = found["letters"] or "", title[found.end() :]
    count = found["count"] or found["bare"] or found["id"].removeprefix(letters)
    # `Task 3 went wrong` is a sentence.
    is_name = bool(found["sign"]) or not rest[:1].islower()
    is_id = bool(letters) and not _NOT_TASKS.fullmatch(letters)
    return Numbered(
        word=(found["task"] or found["section"] or letters).casefold(),
        digits=plain_digits(count),
        rest=rest,
        id=found["id"] or "",
        names_a_task=is_name and (is_id or bool(found["task"])),
        set_off=bool(found["sign"] and rest),
    )


def plain_digits(digits: str) -> str:
    """`01` is `1`."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", digits.casefold())


def is_usual_id(number: Numbered) -> bool:
    """`Task 3` and `US-001` can only be tasks, whereas `ES-2020` could be anything."""
    return not number.id or number.word.upper() in _TASK_LETTERS


def purpose_of(title: str) -> Purpose | None:
    """What the boxes under such a heading or label are, if not tasks to do now."""
    number = numbered(title)
    if number and number.word and number.set_off:  # `Phase 5: Verification` is work
        return None
    words = _REMARK.sub("", (number.rest if number else title)[:200])
    spelled = " ".join(re.findall(r"[\w']+", keyword(words)))
    purpose = next((each for each, known in _PATTERNS.items() if known.fullmatch(spelled)), None)
    return None if purpose == "checks" and number and not number.word else purpose


def says_done(heading: str, opening: str, has_boxes: bool) -> bool:
    """By a word in the heading, or a line `Status: done` below it. A tick may be an ornament."""
    ticked = not has_boxes and _TICK.search(heading)
    return bool(ticked or _DONE.search(heading) or _STATUS_DONE.search(opening))


def says_held(opening: str) -> str:
    """The word of a line such as `Status: deferred`, if there is one."""
    found = _STATUS_HELD.search(opening)
    return found[1] if found else ""


def is_about_tests(title: str) -> bool:
    """`Write unit tests for the till` is, and `Build the till and its tests` is not."""
    number = numbered(title)
    return _ABOUT_TESTS.match(number.rest if number else title) is not None
