"""The made-up commits on which the tests are run. It blocks."""

import re
import zlib
from collections.abc import Callable, Collection
from enum import Enum
from functools import cached_property

from msgspec import Struct

from dispatcher.git import trees
from dispatcher.git.program import Git
from dispatcher.git.trees import Difference, Edits, Entry, Rewritten
from dispatcher.run.evidence.inline_tests import may_have_inline_tests, with_inline_tests
from dispatcher.run.evidence.kinds import Kind, language_of
from dispatcher.run.evidence.layout import Layout
from dispatcher.run.evidence.rules import Shape
from dispatcher.run.evidence.sections import has_test_sections, with_test_sections
from events.attempts import Size

NONSENSE = ") warp added this line, to see whether the tests notice ("
"""It neither parses nor runs, in any language."""

Sides = Callable[[Difference], tuple[Entry | None, Entry | None]]


class Variant(Struct, frozen=True):
    commit: str
    edits: Edits


class Failing(Enum):
    """What is appended to a test file. A test shows more, since it fails only if tests are run."""

    TEST = "a failing test"
    STATEMENT = "a failing line"


class Variants:
    """Of one change. Its files are sorted as the old commit would sort them, or the change could
    pass its own code off as a check file."""

    def __init__(self, git: Git, old: Layout, new: Layout) -> None:
        self.differences = trees.differences(git, old.commit, new.commit)
        self._git, self._old, self._new = git, old, new
        self._by_kind: dict[Kind, list[Difference]] = {kind: [] for kind in Kind}
        for each in self.differences:
            self._by_kind[old.sorter.kind(each.path)].append(each)
        self._old_sections = self._sections(lambda each: (each.new, each.old))
        self._old_inline_tests = self._inline_tests(lambda each: (each.new, each.old))

    @property
    def size(self) -> Size:
        checks = (*self._by_kind[Kind.TEST], *self._by_kind[Kind.CHECK], *self._only_inline_tests)
        return Size(
            files=len(self.differences),
            added=sum(each.added for each in self.differences),
            removed=sum(each.removed for each in self.differences),
            removed_from_checks=sum(each.removed for each in checks)
            + sum(each.removed for each in self.differences if each.path in self._old_sections),
        )

    @property
    def changes_inline_tests(self) -> bool:
        return bool(self._old_inline_tests)

    @cached_property
    def shape(self) -> Shape:
        code = [each for each in self._by_kind[Kind.CODE] if each not in self._only_inline_tests]
        return Shape(
            tests=[*(each.path for each in self._by_kind[Kind.TEST]), *self._old_inline_tests],
            checks=[*(each.path for each in self._by_kind[Kind.CHECK]), *self._old_sections],
            changes_code=bool(code),
            changes_build=bool(self._by_kind[Kind.BUILD]),
            moves_code=any(each.old is None or each.new is None for each in code),
        )

    def old_tests(self, with_old_checks: bool) -> Variant:
        """On the new code."""
        edits: dict[str, Entry | Rewritten | None] = {**self._old_inline_tests}
        for each in self._by_kind[Kind.TEST] + self._by_kind[Kind.CHECK] * with_old_checks:
            edits[each.path] = each.old
        return Variant(self._new.commit, edits | (self._old_sections if with_old_checks else {}))

    def old_code(self) -> Variant:
        """With the new tests and check files."""
        added = [
            it for it in self.differences if not it.old and it.path in self._new.sorter.scripts
        ]
        changed = (*self._by_kind[Kind.TEST], *self._by_kind[Kind.CHECK], *added)
        edits: dict[str, Entry | Rewritten | None] = {each.path: each.new for each in changed}
        edits |= self._inline_tests(lambda it: (it.old, it.new))
        return Variant(self._old.commit, edits | self._sections(lambda it: (it.old, it.new)))

    def old_reviewer(self) -> Variant:
        """The new commit, with the reviewers' scripts and instructions as they were."""
        scripts = self._old.reviewers_scripts()
        scripts |= self._old.reviewers_instructions([each.path for each in self.differences])
        whole = {it.path: it.old for it in self.differences if not has_test_sections(it.path)}
        edits = {**whole, **self._old_sections}
        return Variant(self._new.commit, {it: edits[it] for it in edits if it in scripts})

    def failing(self, how: Failing, is_new: bool, only: Collection[str] = ()) -> Variant:
        """The new commit or the old, with something that fails at the end of each test file, or
        `only` of some."""
        layout = self._new if is_new else self._old
        paths = self._old.sorter.holding_tests(
            it for it in only or layout.files if layout.files[it].is_file
        )

        def broken(path: str, data: bytes) -> bytes:
            language = language_of(path)
            assert language is not None
            if how is Failing.STATEMENT:
                return _appended(data, language.failing_statement or NONSENSE)
            if not language.failing_test or language.failing_test_needs.encode() not in data:
                return data
            return _appended(data, language.failing_test.replace("MARK", self._mark(path)))

        return _rewriting(self._git, layout, paths, broken)

    def unmentioned(self, output: bytes) -> set[str]:
        """The test files of both commits whose failing test this output does not name."""
        old, new = (self.failing(Failing.TEST, is_new).edits for is_new in (False, True))
        marks = set(re.findall(rb"(?i)warp_?(\d+)", output))
        return {path for path in old.keys() & new.keys() if self._mark(path).encode() not in marks}

    def _mark(self, path: str) -> str:
        """It differs by commit, since a log also holds the output of earlier versions."""
        return str(zlib.crc32(f"{self._new.commit} {path}".encode(errors="replace")))

    @cached_property
    def _only_inline_tests(self) -> list[Difference]:
        """The code files in which nothing else has changed."""
        return [
            each
            for each in self._by_kind[Kind.CODE]
            if each.old
            and (mixed := self._old_inline_tests.get(each.path))
            and mixed.data.split() == self._git.blob(each.old.blob).split()
        ]

    def _inline_tests(self, sides: Sides) -> dict[str, Rewritten]:
        """Each code file of the first side, where the second has other tests inside it."""
        code = self._by_kind[Kind.CODE]
        edited = [it for it in code if it.old and it.new and may_have_inline_tests(it.path)]
        return self._mixing(edited, sides, with_inline_tests)

    def _sections(self, sides: Sides) -> dict[str, Rewritten]:
        """Each manifest of the first side, where the second has other test sections."""
        manifests = [each for each in self._by_kind[Kind.BUILD] if has_test_sections(each.path)]
        return self._mixing(manifests, sides, with_test_sections)

    def _mixing(
        self, files: list[Difference], sides: Sides, mix: Callable[[str, bytes, bytes], bytes]
    ) -> dict[str, Rewritten]:
        edits = {}
        for each in files:
            into, source = sides(each)
            if into is not None and into.is_file:
                data = self._git.blob(into.blob)
                given = self._git.blob(source.blob) if source and source.is_file else b""
                if (mixed := mix(each.path, data, given)) != data:
                    edits[each.path] = Rewritten(into.mode, mixed)
        return edits


def with_broken_code(git: Git, layout: Layout) -> Variant:
    """At both ends, since a shell reads no further than an `exit`."""

    def broken(_: str, data: bytes) -> bytes:
        start = data.find(b"\n") + 1 if data.startswith(b"#!") else 0
        return _appended(b"%s%s\n%s" % (data[:start], NONSENSE.encode(), data[start:]), NONSENSE)

    code = [path for path in layout.of_kind(Kind.CODE) if layout.files[path].is_file]
    return _rewriting(git, layout, code, broken)


def _rewriting(
    git: Git, layout: Layout, paths: Collection[str], rewrite: Callable[[str, bytes], bytes]
) -> Variant:
    contents, edits = trees.contents_of(git, {layout.files[path].blob for path in paths}), {}
    for path in paths:
        entry = layout.files[path]
        if (data := rewrite(path, contents[entry.blob])) != contents[entry.blob]:
            edits[path] = Rewritten(entry.mode, data)
    return Variant(layout.commit, edits)


def _appended(data: bytes, text: str) -> bytes:
    return b"%s\n\n%s\n" % (data, text.encode())
