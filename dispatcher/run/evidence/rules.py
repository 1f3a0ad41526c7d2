"""What the experiments show, and whether the work may land. There is no I/O here."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.verdict import Rejected, Stopped
from events.attempts import Evidence, Outcome, Report

_MOST_NAMED = 10


class Shape(Struct, frozen=True, kw_only=True):
    """What a change touches. `moves_code` is for a code file that is added, moved or removed."""

    tests: list[str]
    checks: list[str]
    changes_code: bool
    changes_build: bool
    moves_code: bool

    @property
    def needs_old_tests(self) -> bool:
        return bool(self.tests or self.checks)

    @property
    def may_disable(self) -> bool:
        return self.needs_old_tests or self.changes_code or self.changes_build

    @property
    def brings_tests(self) -> bool:
        return bool(self.tests) and self.changes_code


class Results(Struct, frozen=True, kw_only=True):
    """An experiment that was not made shows nothing."""

    old_tests: Rejected | None = None
    is_hidden: bool = False  # the old tests pass with the new check files
    is_disabled: bool = False  # the check passes although every test file fails
    silenced: list[str] = []  # or although these do
    fails_without_it: str | None = None  # the failing line


class Objection(Struct, frozen=True):
    """Why work may not land: `what` it does, and what its agent is to do about that."""

    what: str
    advice: str


def evidence_of(shape: Shape, results: Results) -> Evidence:
    # A Makefile may list the sources, and then the old one cannot build the new code.
    if results.is_disabled or results.silenced or (results.is_hidden and not shape.moves_code):
        return "check_weakened"
    if results.old_tests is not None:
        return "tests_changed"
    if not shape.changes_code:
        return "no_code"
    return "untested" if results.fails_without_it is None else "tested"


def objection_to(shape: Shape, results: Results, found: Report) -> Objection | None:
    """`found` has the evidence, and the agent's reason for changing tests."""
    line, reason = found.evidence_line, found.changed_tests
    output = results.old_tests.output if results.old_tests else ""
    match found.evidence:
        case "check_weakened" if results.is_disabled:
            return Objection(
                "it disables the check, which now passes although every test file fails",
                "Undo whatever keeps the tests from running, or their failures from counting, "
                f"and mend the real cause.\n{output}",
            )
        case "check_weakened" if results.silenced:
            return Objection(
                f"the check now passes although a test fails in {_some(results.silenced)}",
                "Undo whatever keeps those tests from running, or their failures from counting, "
                f"and mend the real cause.\n{output}",
            )
        case "check_weakened":
            return Objection(
                f"it hides a failing test by changing {_some(shape.checks)}: {line}",
                f"Undo that change, and mend the real cause. Without it:\n{output}",
            )
        case "tests_changed" if not reason:
            return Objection(
                f"the tests as they were fail on its code, and it does not say why: {line}",
                f"You changed {_some([*shape.tests, *shape.checks])}. If the ticket calls for "
                "that, say why as `changed_tests`, in your closing block or result file. If not, "
                f"put the tests back and mend the code. The old tests give:\n{output}",
            )
    return None


def why_not(objections: Sequence[Objection], found: Report, is_strict: bool) -> str:
    """Empty if the work may land."""
    reasons = [each.what for each in objections]
    if is_strict and found.evidence == "tests_changed" and found.changed_tests:
        reasons.append(
            f"the tests as they were fail on its code: {found.evidence_line}. "
            f"Its agent says: {found.changed_tests.rstrip('.')}"
        )
    return "; ".join(reasons)


def stop(
    why: str, objections: Sequence[Objection], found: Report, digest: str
) -> Rejected | Stopped:
    """For work that may not land. `digest` stands for its diff."""
    question = f"It needs approval: {why}."
    waiting = Stopped(Outcome.ASKED, replace(found, question=question, approval=digest))
    if not objections:  # its agent has nothing to undo or explain
        return waiting
    output = "\n\n".join(f"It cannot land: {it.what}.\n{it.advice.strip()}" for it in objections)
    return Rejected(why, output, "guard", otherwise=waiting)


def _some(paths: list[str]) -> str:
    more = len(paths) - _MOST_NAMED
    return ", ".join(paths[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
