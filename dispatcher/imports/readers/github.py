"""The output of `gh issue list --json`, with whichever fields were asked for, or the REST API's."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from msgspec import Raw, Struct, field
from msgspec.json import decode

from dispatcher.imports.messages import WAITS_FOR, fault
from dispatcher.imports.readers.json_objects import objects
from dispatcher.imports.readers.rows import Aside, Export, Row
from dispatcher.imports.words import keyword, priority_in_label

_OWN_KEYS = frozenset({"number", "state", "createdAt", "assignees", "issueType", "stateReason"})
_FIELDS = {
    "id": {"number", "url", "id"},
    "title": {"title"},
    "body": {"body"},
    "parent": {"parent", "subIssues", "node_id"},  # REST leaves out the parent of a loose issue
    "labels": {"labels", "milestone"},
    "priority": {"labels"},
    "epic": {"title", "labels", "issueType"},
    "status": {"state", "closed", "closedAt"},
    "after": {"blockedBy", "blocking"},
}
_NODE_IDS = ("I_", "MDU6")  # how GitHub's own ids for issues begin, new and old
_URL = re.compile(r"/([^/]+/[^/]+)/(?:issues|pull)/(\d+)$")
_EPIC_TITLE = re.compile(r"\s*(epic\s*:|\[epic\])", re.IGNORECASE)


class _Named(Struct, gc=False):
    """A label, a person, a milestone or a type."""

    name: str | None = None
    login: str | None = None
    title: str | None = None


class _Link(Struct, gc=False):
    id: str | int | None = None
    number: int | None = None
    title: str | None = None
    url: str | None = None
    state: str | None = None


class _Links(Struct, gc=False):
    nodes: tuple[_Link, ...] = ()


class _BlockerCount(Struct, gc=False):
    blocked_by: int = 0


class _Issue(_Link, rename="camel", gc=False):
    body: str | None = None
    closed: bool | None = None
    closed_at: str | None = None
    state_reason: str | None = None
    created_at: str | None = None
    labels: tuple[_Named | str, ...] | None = None
    assignees: tuple[_Named | str, ...] | None = None
    milestone: _Named | str | None = None
    issue_type: _Named | str | None = None
    parent: _Link | None = None
    sub_issues: _Links | None = None
    blocked_by: _Links | None = None
    blocking: _Links | None = None
    # Only the REST API writes the rest.
    type: _Named | str | None = None
    rest_state_reason: str | None = field(default=None, name="state_reason")
    rest_created_at: str | None = field(default=None, name="created_at")
    parent_url: str | None = field(default=None, name="parent_issue_url")
    pull_request: object = field(default=None, name="pull_request")
    blockers: _BlockerCount | None = field(default=None, name="issue_dependencies_summary")


def is_from_github(first: Mapping[str, Raw]) -> bool:
    """Judged by a file's first object: gh gives them all the same keys."""
    id, url, labels = (decode(first.get(key, b"null")) for key in ("id", "url", "labels"))
    if isinstance(id, str) and not id.startswith(_NODE_IDS) and "node_id" not in first:
        return False
    if "number" in first or _URL.search(str(url)):
        return True
    if isinstance(id, int):
        return False
    named_labels = isinstance(labels, list) and any(isinstance(each, dict) for each in labels)
    return named_labels or not _OWN_KEYS.isdisjoint(first)


def read_github(text: str, first: Mapping[str, Raw], ignore_missing_blockers: bool) -> Export:
    found = list(objects(text, _Issue))
    issues = [(line, issue) for line, issue in found if issue.pull_request is None]
    return Export(
        format="GitHub",
        rows=_rows(issues, ignore_missing_blockers),
        absent=frozenset(field for field, keys in _FIELDS.items() if keys.isdisjoint(first)),
        asides=[
            Aside(line, issue.title or "", "skipped", "as a pull request")
            for line, issue in found
            if issue.pull_request is not None
        ],
    )


def _rows(issues: list[tuple[int, _Issue]], ignore_missing_blockers: bool) -> Iterator[Row]:
    ids = _Ids([issue for _, issue in issues])
    parents = {
        ids.of(child): ids.of(issue)
        for _, issue in issues
        if issue.sub_issues
        for child in issue.sub_issues.nodes
    }
    read_labels = cache(_read_labels)
    for line, issue in issues:
        id = ids.of(issue)
        if not id and not issue.title:
            raise fault(line, "The issue has no number or title.", "Ask gh for number,title.")
        row = Row(line, id, issue.title or f"Issue {id}", issue.body or "", _status(issue))
        row.labels = tuple(map(_name, issue.labels or ()))
        row.priority, epic = read_labels(row.labels, _name(issue.issue_type or issue.type))
        row.epic = epic or _EPIC_TITLE.match(row.title) is not None
        row.labels += (_name(issue.milestone),)
        row.created = issue.created_at or issue.rest_created_at or ""
        row.assignee = ", ".join(map(_name, issue.assignees or ()))
        link = _Link(url=issue.parent_url) if issue.parent_url else issue.parent
        if parent := ids.of(link) if link else parents.get(id):
            row.parents = (parent,)
        if issue.blocking:
            row.blocks = tuple(map(ids.of, issue.blocking.nodes))
        if issue.blocked_by:
            row.blockers = tuple(map(ids.of, filter(ids.may_block, issue.blocked_by.nodes)))
        elif issue.blockers and issue.blockers.blocked_by and not ignore_missing_blockers:
            row.withheld = f"{WAITS_FOR}issues that the export counts but does not name"
        yield row


class _Ids:
    """An issue's id is its number, with its repository in front if that is another one."""

    def __init__(self, issues: list[_Issue]) -> None:
        self._listed = {issue.number: issue for issue in issues}
        links = (link for issue in issues for link in _links(issue) if self._is_listed(link))
        addresses = (_URL.search(each.url or "") for own in (issues, links) for each in own)
        self._home = next((found[1].lower() for found in addresses if found), None)

    def of(self, link: _Link) -> str:
        address = _URL.search(link.url or "")
        if address is None:
            return str(link.number or link.id or "")
        return address[2] if address[1].lower() == self._home else f"{address[1]}#{address[2]}"

    def may_block(self, link: _Link) -> bool:
        """gh says whether a blocker is open, which settles it for one that is not in the file."""
        listed = link.number in self._listed and "#" not in self.of(link)
        return listed or (link.state or "").upper() not in ("CLOSED", "MERGED")

    def _is_listed(self, link: _Link) -> bool:
        """Without `url`, only a link that is plainly to a listed issue shows whose export it is."""
        issue = self._listed.get(link.number)
        if issue is None:
            return False
        if issue.id and link.id:
            return issue.id == link.id
        return issue.title is not None and issue.title == link.title


def _links(issue: _Issue) -> Iterator[_Link]:
    if issue.parent:
        yield issue.parent
    for links in (issue.sub_issues, issue.blocked_by, issue.blocking):
        yield from links.nodes if links else ()


def _name(thing: _Named | str | None) -> str:
    if isinstance(thing, _Named):
        return thing.login or thing.name or thing.title or ""
    return thing or ""


def _status(issue: _Issue) -> str:
    closed = issue.closed or (issue.closed_at or "0001")[:4] != "0001"  # Go's zero time is none
    state = issue.state or ("closed" if closed else "open")
    why = (issue.state_reason or issue.rest_state_reason or "").upper()
    return (
        "cancelled" if why in ("NOT_PLANNED", "DUPLICATE") and state.lower() == "closed" else state
    )


def _read_labels(labels: tuple[str, ...], kind: str) -> tuple[int | None, bool]:
    """The most urgent priority that the labels give, and whether they or the type say `epic`."""
    levels = [level for level in map(priority_in_label, labels) if level is not None]
    epic = any(re.fullmatch(r"((type|kind)\W+)?epic", keyword(name)) for name in (*labels, kind))
    return min(levels, default=None), epic
