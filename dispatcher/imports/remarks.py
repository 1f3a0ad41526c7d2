"""What the author of a plan should know about how an edit to it was understood.

Each remark follows from a change that the import makes, so it is made once.
"""

from collections.abc import Iterable, Iterator, Mapping

from dispatcher.imports.changes import Changes
from dispatcher.imports.files import Input
from dispatcher.imports.identity import PIPED, Identified
from dispatcher.imports.links import Tree
from dispatcher.imports.messages import quoted
from dispatcher.imports.titles import plain_title, same_text
from dispatcher.rules.importing import status_changes
from events.limits import BATCH
from events.requests import RemarkOnPlan
from events.values import TERMINAL, Remark, RemarkKind, SourceTicket, path_of
from projections.model import Ticket

_NOTES_OF_A_KIND = 10
_MORE: dict[RemarkKind, str] = {
    "moved": "were taken as moved",
    "renamed": "were taken as renamed",
    "cancelled": "were cancelled",
    "body_changed": "were edited after they were finished",
    "edited_while_claimed": "were edited while an agent had them",
}


def remarks_on(
    tree: Tree, names: Mapping[Input, str], plans: list[Identified], changes: Changes
) -> dict[str, list[Remark]]:
    """By the name of their plan."""
    remarks = {plan.name: list(_taken_for(plan, tree)) for plan in plans}
    for source in changes.tickets if changes.queued else ():
        if (ticket := changes.queued.get(source.id)) is None:
            continue
        if source.id in tree.tickets:
            backlog = tree.backlog_of(source.id)
            name, is_plan = names[backlog.source], backlog.traits.plan
            remark = _edited(ticket, changes.said[source.id], source, is_plan)
        else:
            name, remark = source.origin.plan if source.origin else PIPED, _removed(ticket, source)
        if remark:
            remarks.setdefault(name, []).append(remark)
    return remarks


def notes_of(remarks: list[Remark]) -> Iterator[str]:
    for kind, more in _MORE.items():
        texts = [remark.text for remark in remarks if remark.kind == kind]
        yield from texts[:_NOTES_OF_A_KIND]
        if len(texts) > _NOTES_OF_A_KIND:
            yield f"{len(texts) - _NOTES_OF_A_KIND} more {more}."


def requests_for(
    remarks: Mapping[str, list[Remark]], mended: Iterable[str]
) -> Iterator[RemarkOnPlan]:
    """`mended` names the plans that stood refused, and have now been read."""
    yield from (RemarkOnPlan(plan, clear_refused=True) for plan in sorted(mended))
    for plan, each in remarks.items():
        for at in range(0, len(each), BATCH):
            yield RemarkOnPlan(plan, tuple(each[at : at + BATCH]))


def _taken_for(plan: Identified, tree: Tree) -> Iterator[Remark]:
    if plan.earlier != plan.name:
        old = "what was piped in" if plan.earlier.startswith(PIPED) else path_of(plan.earlier)
        yield Remark("renamed", f"{path_of(plan.name)} is taken to be {old}, renamed.")
    for old, new in plan.renamed:
        was, now = quoted(plan.said[old].title), quoted(tree.tickets[new].title)
        yield Remark("renamed", f"The section {now} is taken to be {was}, renamed.", old)
    for id in plan.moved:
        was = _section(plan.said.get(plan.said[id].parent or ""))
        now = _section(tree.tickets.get(tree.tickets[id].parent or ""))
        stays = ", and stays finished" * plan.queued[id].finished_in_warp
        yield Remark("moved", f"{id} is taken to have moved from {was} to {now}{stays}.", id)


def _section(parent: SourceTicket | None) -> str:
    return quoted(parent.title) if parent else "the top of the plan"


def _removed(ticket: Ticket, source: SourceTicket) -> Remark | None:
    """A section goes with its tasks, which are named themselves."""
    if ticket.epic or ticket.finished or not status_changes(ticket, source):
        return None
    text = f"{ticket.id} is cancelled: {quoted(ticket.title)} was {source.reason}."
    return Remark("cancelled", text, ticket.id)


def _edited(
    ticket: Ticket, said: SourceTicket, source: SourceTicket, is_plan: bool
) -> Remark | None:
    """Whoever closes a row, or ticks the box that they work on, often adds how it went."""
    if not (ticket.claim or ticket.finished_in_warp):
        return None
    if source.status in TERMINAL and (ticket.claim or not is_plan):
        return None
    if same_text(said.body, source.body) and plain_title(said.title) == plain_title(source.title):
        return None
    again = f"`warp reopen {ticket.id}` does it again, with the new text."
    if ticket.claim:
        text = f"{ticket.id} was edited while an agent had it, and the agent saw the old text."
        return Remark("edited_while_claimed", f"{text} Once it is finished, {again}", ticket.id)
    text = f"{ticket.id} was edited after it was finished, and stays finished."
    return Remark("body_changed", f"{text} {again}", ticket.id)
