"""The formats that warp reads, and how the rules differ among them."""

from typing import Literal

from msgspec import Struct

Format = Literal[
    "Markdown",
    "Kiro",
    "Spec Kit",
    "GSD",
    "Task Master",
    "Ralph",
    "Backlog.md",
    "plain",
    "beads",
    "Jira",
    "Linear",
    "GitHub",
    "Azure DevOps",
    "Asana",
]


class Traits(Struct, frozen=True, kw_only=True):
    plan: bool = False
    """It lists all its tasks, so one that is gone was withdrawn."""
    lasting_ids: bool = True
    """The id is the task. Otherwise the ids start from 1 each time, and the title is the task."""
    typed: bool = False
    """Its author can mend it, so a cycle or a link to nothing is refused."""
    partial: bool = False
    """A filter may have left tickets out, so a blocker that is missing may still be open."""
    people: bool = False
    """People work from it too, and it may have a scale of priorities of its own."""


_PLAN = Traits(plan=True, typed=True, lasting_ids=False)
_TRACKER = Traits(partial=True, people=True)

TRAITS: dict[Format, Traits] = {
    "Markdown": _PLAN,
    "Kiro": _PLAN,
    "Spec Kit": _PLAN,
    # It names the plans of other files, which may be long finished.
    "GSD": Traits(plan=True, lasting_ids=False),
    "Task Master": _PLAN,
    "Ralph": _PLAN,
    "Backlog.md": Traits(plan=True, typed=True),
    "plain": Traits(typed=True),
    "beads": Traits(),
    "Jira": _TRACKER,
    "Linear": _TRACKER,
    "GitHub": _TRACKER,
    "Azure DevOps": _TRACKER,
    "Asana": _TRACKER,
}
