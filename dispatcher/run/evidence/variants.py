"""The made-up commits on which the tests are run. It blocks."""

from collections.abc import Callable, Collection
from enum import Enum
from functools import cached_property

from msgspec import Struct

from dispatcher.git import trees
from dispatcher.git.program import Git
from dispatcher.git.trees import Difference, Edits, Entry, Rewritten
from dispatcher.run.evidence.kinds import Kind, language_of
from dispatcher.run.evidence.layout import Layout
from dispatcher.run.evidence.rules import Shape
from dispatcher.run.evidence.sections import has_test_sections, with_test_sections
from events.attempts import Size

NONSENSE = ") warp added this line, to see whether the tests notice ("
"""It neither parses nor runs, in any language."""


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

    @property
    def size(self) -> Size:
        checks = (*self._by_kind[Kind.TEST], *self._by_kind[Kind.CHECK])
        return Size(
            files=len(self.differences),
            added=sum(each.added for each in self.differences),
            removed=sum(each.removed for each in self.differences),
            removed_from_checks=sum(each.removed for each in checks)
            + sum(each.removed for each in self.differences if each.path in self._old_sections),
        )

    @cached_property
    def shape(self) -> Shape:
        code = self._by_kind[Kind.CODE]
        return Shape(
            tests=[each.path for each in self._by_kind[Kind.TEST]],
            checks=[*(each.path for each in self._by_kind[Kind.CHECK]), *self._old_sections],
            changes_code=bool(code),
            changes_build=bool(self._by_kind[Kind.BUILD]),
            moves_code=any(each.old is None or each.new is None for each in code),
        )

    def old_tests(self, with_old_checks: bool) -> Variant:
        """On the new code."""
        edits: dict[str, Entry | Rewritten | None] = {}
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
        return Variant(self._old.commit, edits | self._sections(lambda it: (it.old, it.new)))

    def old_reviewer(self) -> Variant:
        """The new commit, with the reviewers' scripts and instructions as they were."""
        scripts = self._old.reviewers_scripts()
        scripts |= self._old.reviewers_instructions([each.path for each in self.differences])
        whole = {it.path: it.old for it in self.differences if not has_test_sections(it.path)}
        edits = {**whole, **self._old_sections}
        return Variant(self._new.commit, {it: edits[it] for it in edits if it in scripts})

    def failing(self, how: Failing, is_new: bool) -> Variant:
        """The new commit or the old, with something that fails at the end of each test file."""
        layout = self._new if is_new else self._old
        paths = self._old.sorter.holding_tests(
            it for it in layout.files if layout.files[it].is_file
        )

        def broken(number: int, path: str, data: bytes) -> bytes:
            language = language_of(path)
            assert language is not None
            if how is Failing.STATEMENT:
                return _appended(data, language.failing_statement or NONSENSE)
            if not language.failing_test or language.failing_test_needs.encode() not in data:
                return data
            return _appended(data, language.failing_test.replace("NUMBER", str(number)))

        return _rewriting(self._git, layout, paths, broken)

    def _sections(
        self, sides: Callable[[Difference], tuple[Entry | None, Entry | None]]
    ) -> dict[str, Rewritten]:
        """Each manifest of the first side, where the second has other test sections."""
        edits = {}
        for each in filter(lambda it: has_test_sections(it.path), self._by_kind[Kind.BUILD]):
            into, source = sides(each)
            if into is not None and into.is_file:
                data = self._git.blob(into.blob)
                given = self._git.blob(source.blob) if source and source.is_file else b""
                if (mixed := with_test_sections(each.path, data, given)) != data:
                    edits[each.path] = Rewritten(into.mode, mixed)
        return edits


def with_broken_code(git: Git, layout: Layout) -> Variant:
    """At both ends, since a shell reads no further than an `exit`."""

    def broken(_: int, __: str, data: bytes) -> bytes:
        start = data.find(b"\n") + 1 if data.startswith(b"#!") else 0
        return _appended(b"%s%s\n%s" % (data[:start], NONSENSE.encode(), data[start:]), NONSENSE)

    code = [path for path in layout.of_kind(Kind.CODE) if layout.files[path].is_file]
    return _rewriting(git, layout, code, broken)


def _rewriting(
    git: Git, layout: Layout, paths: Collection[str], rewrite: Callable[[int, str, bytes], bytes]
) -> Variant:
    contents, edits = trees.contents_of(git, {layout.files[path].blob for path in paths}), {}
    for number, path in enumerate(paths):
        entry = layout.files[path]
        if (data := rewrite(number, path, contents[entry.blob])) != contents[entry.blob]:
            edits[path] = Rewritten(entry.mode, data)
    return Variant(layout.commit, edits)


def _appended(data: bytes, text: str) -> bytes:
    return b"%s\n\n%s\n" % (data, text.encode())
