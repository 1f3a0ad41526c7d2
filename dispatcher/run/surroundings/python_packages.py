"""The packages that a Python environment has, and which of them a project no longer needs."""

import json
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import unquote, urlparse

from msgspec import Struct

Packages = Mapping[str, Distribution]

_REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(?:\[([^\]]*)\])?")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")
_EVERY_EXTRA = "*"
_COMMENT = re.compile(r"(?<!\S)#.*")
_WORD = re.compile(r"[\w.-]+")


class Requirements(Struct, frozen=True):
    """The names in the checkout's requirements files, by what a worktree has done with them."""

    dropped: set[str]
    kept: set[str]

    @classmethod
    def compare(cls, checkouts: str, manifests: str) -> "Requirements":
        """A name may have moved, so any mention in the worktree's `manifests` keeps it."""
        lines = map(_REQUIREMENT.match, checkouts.replace("\N{BOM}", "").splitlines())
        named = {_plain(found[1]) for found in lines if found}
        mentioned = set(map(_plain, _WORD.findall(_COMMENT.sub("", manifests))))
        return cls(dropped=named - mentioned, kept=named & mentioned)


def packages_in(sites: Iterable[Path]) -> dict[str, Distribution]:
    """Of two with one name the first counts, as it does for an import."""
    found = list(distributions(path=list(map(str, sites))))
    return {_plain(each.metadata["Name"] or ""): each for each in reversed(found)}


def superseded(users: Packages, own: Packages, checkout: Path) -> set[str]:
    """Those of the user's packages that a fresh clone, set up like the worktree, would not have.

    They are the checkout's projects that the worktree has installed itself, and what only the
    user's versions of those need.
    """
    projects = {name for name in own if name in users and _is_from(users[name], checkout)}
    brought = _needed(users, dict.fromkeys(projects, ""))
    wanted = dict.fromkeys(({*users} - brought) | {*own}, "")
    needed = _needed({**users, **own}, wanted | dict.fromkeys(projects, _EVERY_EXTRA))
    return projects | (brought - needed)


def orphaned(users: Packages, requirements: Requirements) -> set[str]:
    """Those of the user's packages that only a dropped requirement needs."""
    brought = _needed(users, dict.fromkeys(requirements.dropped, ""))
    return brought - _needed(users, dict.fromkeys(({*users} - brought) | requirements.kept, ""))


def only_of(names: set[str], packages: Packages) -> set[str]:
    """The files and folders, at the top of site-packages, that no other package shares."""
    tops = {name: {file.parts[0] for file in each.files or ()} for name, each in packages.items()}
    theirs = {top for name in names for top in tops[name]}
    return theirs - {top for name in tops.keys() - names for top in tops[name]}


def _needed(packages: Packages, wanted: Mapping[str, str]) -> set[str]:
    """`wanted` has an extra for each name. A requirement for another platform counts too."""
    seen, left = set(), list(wanted.items())
    while left:
        name, extra = pair = left.pop()
        if pair in seen or name not in packages:
            continue
        seen.add(pair)
        for line in packages[name].requires or ():
            for_extras = set(map(_plain, _EXTRA.findall(line)))
            applies = not for_extras or extra == _EVERY_EXTRA or extra in for_extras
            if applies and (found := _REQUIREMENT.match(line)):
                left += [(_plain(found[1]), _plain(each)) for each in (found[2] or "").split(",")]
    return {name for name, _ in seen}


def _is_from(package: Distribution, checkout: Path) -> bool:
    """Installers record the source in direct_url.json (PEP 610)."""
    url = urlparse(json.loads(package.read_text("direct_url.json") or "{}").get("url", ""))
    return url.scheme == "file" and Path(unquote(url.path)).resolve().is_relative_to(checkout)


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()
