"""A ticket's work in sentences, for `warp show`, the report and the dashboard."""

from collections.abc import Iterator, Sequence

from dispatcher.explain.describing import excerpt, short_ref
from dispatcher.presenting import counted, quoted
from events.attempts import Evidence, RepairCause, Report, Size
from projections.model import NOT_THERE, LandedWork
from projections.readiness import work_trouble

REPAIR_CAUSES: dict[RepairCause, str] = {
    "conflict": "it conflicted with the branch",
    "hook": "a git hook refused it",
    "review": "the reviewer rejected it",
    "verify": "the check failed",
    "unchanged": "it had changed nothing",
    "setup": "set-up failed on it",
    "guard": "the guard stopped it",
}
_EVIDENCE: dict[Evidence | None, str] = {
    "tested": "Tested: a test fails without this change, and passes with it.",
    "untested": "Untested: no test notices this change. That is normal for a refactoring.",
    "no_code": "It changed no code.",
    "tests_changed": "Tests changed: the tests as they were before fail on its code.",
    "check_weakened": "Check weakened: it switched tests off, or hid a failure from the check.",
    None: "warp did not find out whether a test covers this change.",
}
_LONGEST_QUOTE = 400


def where_it_is(work: LandedWork) -> Iterator[str]:
    commit = short_ref(work.commit)
    if work.stage == "reverted" and work.rejection:
        by = f" by {short_ref(work.rejection.revert)}" if work.rejection.revert else ""
        yield f"Its work, {commit}, was rejected, and undone{by}."
    elif work.state in NOT_THERE or work.is_to_undo:
        yield f"Its work, {commit}, {work_trouble(work)}."
    else:
        how = "is taken to be" if work.state == "accepted" else "is"
        yield f"Its work, {commit}, {how} on {work.branch}."
    if work.rejection and work.stage == "left_to_agent":
        yield "A run could not revert it, so undoing it is the next agent's first job:"
        yield from quoted(work.rejection.reason)


def evidence_sentence(evidence: Evidence | None, size: Size | None) -> str:
    if evidence == "no_code" and size and size.removed_from_checks:
        lines = counted(size.removed_from_checks, "line")
        return f"It changed no code, but removed {lines} from tests or from what runs them."
    return _EVIDENCE[evidence]


def evidence_details(line: str, changed_tests: str) -> Iterator[str]:
    if line.strip():
        yield f"The failing line: {excerpt(line, _LONGEST_QUOTE)}"
    if changed_tests.strip():
        reason = excerpt(" ".join(changed_tests.split()), _LONGEST_QUOTE)
        yield f"The agent's reason for changing tests: {reason}"


def evidence_of(report: Report) -> list[str]:
    """It is empty for an attempt that gathered none."""
    details = evidence_details(report.evidence_line, report.changed_tests)
    return [evidence_sentence(report.evidence, report.size), *details] if report.evidence else []


def size_in_words(size: Size) -> str:
    return f"{counted(size.files, 'file')}, +{size.added:,} -{size.removed:,}"


def repairs_in_words(repairs: Sequence[RepairCause]) -> str:
    """Such as `2 repairs (the check failed)`."""
    causes = ", ".join(REPAIR_CAUSES[cause] for cause in dict.fromkeys(repairs))
    return f"{counted(len(repairs), 'repair')} ({causes})" if repairs else "no repairs"


def kept_both_sentence(files: Sequence[str]) -> str:
    return f"warp kept both sides of a conflict in {excerpt(', '.join(files), _LONGEST_QUOTE)}."


def denied_sentence(denied: Sequence[str]) -> str:
    calls = excerpt("; ".join(dict.fromkeys(denied)), _LONGEST_QUOTE)
    return f"Its agent was refused {counted(len(denied), 'tool call')}: {calls}"


def flake_sentence(line: str) -> str:
    return f"A check failed, and passed when it was run again: {excerpt(line, _LONGEST_QUOTE)}"
