"""Variables that lead into the user's checkout, and their counterparts for a worktree."""

import os
import re
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from dispatcher.git.repository import Repository

# Tools find code through these. Any other variable may name the checkout on purpose.
_SEARCH_PATH = re.compile(
    r"[A-Z]*PATH|(NODE|GEM|PKG_CONFIG|JULIA_LOAD|.*_(LIBRARY|INCLUDE|PREFIX|MODULE))_PATH"
    r"|LUA_C?PATH|RUBYLIB|PERL5?LIB|R_LIBS|ERL_LIBS"
)
_SETTING = re.compile(
    r".*(FLAGS|OPTIONS|OPTS?)|BUNDLE_GEMFILE|GOWORK|JULIA_PROJECT|PIPENV_PIPFILE|PDM_PROJECT"
    r"|UV_(PROJECT|WORKING_DIR)|TS_NODE_PROJECT|COMPOSER"
)


def counterpart(path: str, checkout: Path, worktree: Path) -> str | None:
    """None if the path does not lead into the checkout, by way of links or otherwise."""
    if os.path.isabs(path):
        for spelled in (Path(os.path.normpath(path)), Path(os.path.realpath(path))):
            if spelled.is_relative_to(checkout):
                return str(worktree / spelled.relative_to(checkout))
    return None


def repointed(
    environment: Mapping[str, str], repository: Repository, worktree: Path
) -> dict[str, str]:
    """The variables that must differ there.

    What is not committed, such as installed packages, is only in the checkout and stays.
    A search path then has both: the worktree's `node_modules/.bin`, and after it the user's.
    """
    top = repository.top
    has = cache(partial(_has_files, repository))
    among_options = re.compile(
        rf"(?<![^\s=,\"'IL]){re.escape(str(top))}(/[^\s,\"']*)?(?![^\s,\"'])"
    )

    def if_committed(path: str) -> str:
        there = counterpart(path, top, worktree)
        return there if there and has(os.path.relpath(there, worktree), "--cached") else path

    def entries(name: str, entry: str) -> list[str]:
        if (there := counterpart(entry, top, worktree)) is None:
            return [among_options.sub(lambda found: if_committed(found[0]), entry)]
        if if_committed(entry) == entry:
            return [there, entry] if _SEARCH_PATH.fullmatch(name) else [entry]
        has_more = name == "PATH" and has(os.path.relpath(there, worktree), "--others")
        return [there, entry] if has_more else [there]

    changed = {
        name: ":".join(each for entry in text.split(":") for each in entries(name, entry))
        for name, text in environment.items()
        if _SEARCH_PATH.fullmatch(name) or _SETTING.fullmatch(name)
    }
    return {name: text for name, text in changed.items() if text != environment[name]}


def _has_files(repository: Repository, path: str, kind: str) -> bool:
    listing = ("ls-files", kind, "--directory", "--", path)
    return bool(repository.git.ask("--literal-pathspecs", *listing).out)
