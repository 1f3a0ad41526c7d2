"""Sorting a project's files into tests, check files and code, by their names. There is no I/O."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from functools import cache

from pathspec import GitIgnoreSpec

from dispatcher.git.lock_files import is_lock_file
from dispatcher.run.evidence.languages import FIXTURE_FOLDERS, LANGUAGES, Language
from dispatcher.run.evidence.sections import has_test_sections


class Kind(StrEnum):
    TEST = "test"
    CHECK = "check"
    CODE = "code"
    BUILD = "build"  # a manifest, a lock file or a build file
    OTHER = "other"


class Sorter:
    """`scripts` are the files that the checks run. The patterns are the user's, as in .gitignore:
    one adds files to its kind, and one that starts with `!` takes them out."""

    def __init__(
        self,
        scripts: Collection[str] = (),
        test_files: Sequence[str] = (),
        check_files: Sequence[str] = (),
    ) -> None:
        self.scripts = {path for path in scripts if not has_test_sections(path)}
        self._tests = GitIgnoreSpec.from_lines(test_files)
        self._checks = GitIgnoreSpec.from_lines(check_files)

    def kind(self, path: str) -> Kind:
        is_test, is_check = (
            spec.check_file(path).include if len(spec) else None
            for spec in (self._tests, self._checks)
        )
        if is_test or is_check:
            return Kind.CHECK if is_check else Kind.TEST
        if is_test is None and _is_test_file(path):
            return Kind.TEST
        if is_check is None and (path in self.scripts or _is_named(path, "runner_settings")):
            return Kind.CHECK
        if is_manifest(path) or _is_named(path, "build_files"):
            return Kind.BUILD
        return Kind.CODE if language_of(path) else Kind.OTHER

    def holding_tests(self, paths: Iterable[str]) -> list[str]:
        """The test files that are neither fixtures nor helpers, as far as their names tell."""
        sources = [
            path
            for path in paths
            if self.kind(path) is Kind.TEST
            and language_of(path)
            and not (_is_named(path, "test_support") or _is_under(path, FIXTURE_FOLDERS))
        ]
        by_name = {language_of(path) for path in sources if _is_named(path, "tests")}
        return [it for it in sources if _is_named(it, "tests") or language_of(it) not in by_name]


def is_manifest(path: str) -> bool:
    """Whether it says which dependencies to install, as a lock file does too."""
    return _is_named(path, "manifests") or is_lock_file(path)


def language_of(path: str) -> Language | None:
    return _language_with(path[path.rfind(".") :])


def _is_test_file(path: str) -> bool:
    if _is_under(path, FIXTURE_FOLDERS):
        return True
    if _is_named(path, "runner_settings") or is_manifest(path):
        return False
    is_support = _is_named(path, "test_support") and not path.endswith("__init__.py")
    return is_support or _is_named(path, "tests") or _is_under(path, _column("test_folders"))


def _is_named(path: str, column: str) -> bool:
    *folders, name = path.split("/")
    pattern = _pattern(_column(column))
    return bool(pattern.match(name) or (folders and pattern.match(f"{folders[-1]}/{name}")))


def _is_under(path: str, folders: str) -> bool:
    return any(map(_pattern(folders).match, path.split("/")[:-1]))


@cache
def _language_with(suffix: str) -> Language | None:
    return next((each for each in LANGUAGES if f"*{suffix}" in each.sources.split()), None)


@cache
def _column(name: str) -> str:
    return " ".join(getattr(each, name) for each in LANGUAGES)


@cache
def _pattern(globs: str) -> re.Pattern[str]:
    """A glob with no slash matches no text that has one."""
    forms = (f"{'' if '/' in it else '(?!.*/)'}{fnmatch.translate(it)}" for it in globs.split())
    return re.compile("|".join(forms))
