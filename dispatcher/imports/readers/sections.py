"""Decides which of a plan's headings and boxes are tasks. Each rule reshapes the outline."""

import re
from collections import Counter
from itertools import islice

from dispatcher.imports.messages import listing, quoted
from dispatcher.imports.readers.outline import Node, Outline
from dispatcher.imports.readers.wording import (
    is_about_tests,
    is_usual_id,
    numbered,
    purpose_of,
    says_done,
    says_held,
)
from dispatcher.imports.words import keyword

_LIST_OF_TASKS = re.compile(r"\W*(?:sub)?tasks\b", re.IGNORECASE)
_LIST_OF_CHANGES = re.compile(r"\b(?:implementation|steps|tasks|changes)\b", re.IGNORECASE)
_OWN_NUMBER = re.compile(r"\W*(?:T\d{3}|\d+\.\d+ )")
_DESCRIPTION = re.compile(r"(?<=\*\*):? .*| [-\u2013\u2014] .*|\]\(#.*")


def apply_purposes(outline: Outline) -> None:
    """Boxes under `Acceptance criteria`, `Out of scope` or `Blocked` are not to be done now."""
    title = outline.title
    for node in outline.root.walk():
        purpose = purpose_of(node.title) if node.children and node is not title else None
        if purpose is None or node.aside or (node.mark is not None and purpose != "criteria"):
            continue
        under = f"under {quoted(node.title.strip('*_: '))}"
        if purpose == "out of scope":
            node.set_aside("skipped", under)
        elif purpose == "blocked":
            for each in (node, *node.walk()):
                each.held = f"{under} in the plan"
        elif not any(_OWN_NUMBER.match(box.title) for box in node.outer_boxes()):
            node.set_aside("criterion", under)


def merge_repeats(outline: Outline) -> None:
    """A box that only repeats a heading, as in a table of contents, lends that heading its tick."""
    headings: dict[str, list[Node]] = {}
    for node in outline.root.walk():
        if node.is_section and not node.aside and node is not outline.title:
            for name in _names(node.title):
                headings.setdefault(name, []).append(node)
    first_boxes = {n: [*islice(n.outer_boxes(), 2)] for alike in headings.values() for n in alike}
    for parent in (outline.root, *outline.root.walk()) if headings else ():
        boxes = [node for node in parent.children if node.is_task]
        found = {box: section for box in boxes if (section := _repeated(box, headings))}
        is_contents = len(found) == len(boxes) and parent not in found.values()
        for box, section in found.items():
            has_tasks = any(each is not box for each in first_boxes[section])
            if not numbered(section.title):
                repeats = is_contents and has_tasks and len(boxes) > 1
            else:
                repeats = is_contents or _wording(box.title) == _wording(section.title)
            if repeats and not any(box.outer_boxes()):
                box.set_aside("text", "repeating a heading")
                section.repeated_by = box


def _names(title: str) -> list[str]:
    """Best first: all its words, and then `phase 2` alone."""
    number = numbered(title)
    return [
        _wording(title),
        *([f"{number.word} {number.digits}"] if number and number.word else []),
    ]


def _wording(title: str) -> str:
    number = numbered(title)
    words = re.findall(r"\w+", keyword(_DESCRIPTION.sub("", number.rest if number else title)))
    return " ".join([number.word, number.digits, *words] if number else words)


def _repeated(box: Node, headings: dict[str, list[Node]]) -> Node | None:
    alike = (headings.get(name, []) for name in _names(box.title))
    return next((found[0] for found in alike if len(found) == 1), None)


def take_named_headings(outline: Outline) -> bool:
    """Each heading such as `Task 3` or `US-001` becomes one task. Returns whether any did."""
    nodes = [node for node in outline.root.walk() if not node.aside]
    names = {node: n for node in nodes if (n := numbered(node.title)) and n.names_a_task}
    words = Counter(name.word for node, name in names.items() if node.heading)
    named = [n for n in names if n.heading and (is_usual_id(names[n]) or words[names[n].word] > 1)]
    # Beside `Task 2: Moor`, `Task 3 unload` is a task too. `Task 2 notes` is not.
    kinds = {(node.heading, names[node].word) for node in named}
    numbers = {(names[node].word, names[node].digits) for node in named}
    for node in nodes:
        n = numbered(node.title) if node.heading and node not in names else None
        if n and (node.heading, n.word) in kinds and (n.word, n.digits) not in numbers:
            names[node] = n
            named.append(node)
    tasks = _innermost(named)
    inside = {each for task in tasks for each in task.walk()}
    named_boxes = [node for node in names if node.is_task and not node.heading]
    is_title = len(tasks) == 1 and tasks[0].heading == 1  # as in a file for one story
    if is_title and (named_boxes or any(_LIST_OF_TASKS.match(node.title) for node in inside)):
        return False
    if not tasks or sum(box not in inside for box in named_boxes) > len(tasks):
        return False
    for task in tasks:
        task.key = names[task].id
        _make_task(task, outline)
    why = "under no heading that names a task"
    others = [box for box in outline.root.walk() if box.is_task and not box.is_whole]
    for box in others:
        box.aside = ("text", why)
    outline.notes += listing(
        f"Only text, {why}", (quoted(n.title) for n in others if not n.is_over)
    )
    return True


def take_headings_without_tasks(outline: Outline) -> None:
    """A numbered section with no tasks is one itself, if it has criteria or a box repeats it.

    In a plan with no tasks at all, every numbered section is one, or else whatever has criteria.
    """
    root = outline.root
    has_tasks = {root} if any(root.outer_boxes()) else set[Node]()
    empty = [n for n in root.walk() if n.is_section and not n.aside and not any(n.outer_boxes())]
    steps = [node for node in empty if (number := numbered(node.title)) and number.word]
    if has_tasks:
        tasks = _outermost([node for node in steps if node.repeated_by or _has_criteria(node)])
    else:
        tasks = (
            _outermost([node for node in steps if node is not outline.title])
            or _outermost([step for node in empty for step in _numbered_changes(node)])
            or _innermost([node for node in empty if _has_criteria(node)])
        )
    for task in tasks:
        _make_task(task, outline)
    if not has_tasks and not tasks and _has_criteria(root):
        root.children = [Node(line=0, body=root.body, end=root.end, title=root.title)]
        root.children[0].mark = joint_mark([box for box in outline.boxes if _counts(box)])
        root.children[0].is_whole = True


def skip_sections_without_tasks(outline: Outline) -> None:
    """`Phase 5` may have no boxes though `Phase 4` has. It may be work, so the user is told."""
    for parent in (outline.root, *outline.root.walk()):
        sections = (node for node in parent.children if node.heading and not node.aside)
        words = {node: n.word for node in sections if (n := numbered(node.title)) and n.word}
        empty = dict.fromkeys(n for n in words if not (n.is_task or any(n.outer_boxes())))
        worked = {word for node, word in words.items() if node not in empty}
        for node in empty:
            if words[node] in worked and not says_done(node.title, outline.opening(node), False):
                node.aside = ("skipped", "with no task in it")
                outline.skipped_sections.append(node)


def _numbered_changes(section: Node) -> list[Node]:
    """`### 1. Add the route` is a step under `## Changes`, but not under `## Goals`."""
    steps = (node for node in section.children if node.is_section and not node.aside)
    is_list = section.heading > 1 and _LIST_OF_CHANGES.search(section.title)
    return [node for node in steps if is_list and numbered(node.title)]


def _has_criteria(section: Node) -> bool:
    return any(n.mark is not None and n.aside and n.aside[0] == "criterion" for n in section.walk())


def _innermost(nodes: list[Node]) -> list[Node]:
    among = set(nodes)
    return [node for node in nodes if among.isdisjoint(node.walk())]


def _outermost(nodes: list[Node]) -> list[Node]:
    inner = {each for node in nodes for each in node.walk()}
    return [node for node in nodes if node not in inner]


def _counts(box: Node) -> bool:
    return box.mark is not None and (box.aside is None or box.aside[0] in ("step", "criterion"))


def _make_task(heading: Node, outline: Outline) -> None:
    """Its boxes stay in its body, and it is done if they all are."""
    boxes = list(filter(_counts, heading.walk()))
    mark = heading.mark or (heading.repeated_by and heading.repeated_by.mark)
    if not mark and says_done(heading.title, outline.opening(heading), bool(boxes)):
        mark = "x"
    heading.mark, heading.is_whole = mark or joint_mark(boxes), True
    if status := says_held(outline.opening(heading)):
        heading.held = f"marked {quoted(status)} in the plan"
    for child in heading.children:
        child.set_aside("step", "")


def joint_mark(boxes: list[Node]) -> str:
    """The mark of one task that stands for all these boxes. A tick covers the boxes inside it."""
    among, left = set(boxes), set[str]()
    covered = {each for box in boxes if box.is_over for each in box.walk()}
    for box in boxes:
        if not box.is_over and box not in covered and among.isdisjoint(box.walk()):
            left.add(box.mark or "")
    return "-" if any(left) else "" if left or not boxes else "x"


def put_own_work_first(root: Node) -> None:
    """A task whose subtasks are all about tests is work itself. Its tests then follow it."""
    for parent in reversed([root, *root.walk()]):
        parent.children = [each for child in parent.children for each in _with_its_tests(child)]


def _with_its_tests(task: Node) -> list[Node]:
    tests = task.children
    if not (task.is_task and tests and all(t.is_task and is_about_tests(t.title) for t in tests)):
        return [task]
    if is_about_tests(task.title):  # it only groups them
        return [task]
    task.children = []
    for test in tests:
        test.tests_of = task
    return [task, *tests]
