"""A ticket's work in sentences, for `warp show`, the report and the dashboard."""

from collections.abc import Iterator

from dispatcher.explain.describing import short_ref
from dispatcher.presenting import quoted
from projections.model import NOT_THERE, LandedWork
from projections.readiness import work_trouble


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
