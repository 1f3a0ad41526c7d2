"""The report in words: what needs you, what to look at first, what landed, and how to merge it."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from dispatcher.explain import landed
from dispatcher.explain.costs import amount, spending_line
from dispatcher.explain.describing import excerpt, short_ref
from dispatcher.explain.needs import MOST_COUNTED, Need
from dispatcher.explain.outline import Code, Item, Section
from dispatcher.explain.report import (
    LATEST_READ,
    Done,
    Failed,
    LookFirst,
    NightReport,
    Rejected,
    Unmerged,
)
from dispatcher.explain.run_status import budget_of, wait_of
from dispatcher.presenting import clock, command_line, counted, money
from events.attempts import Spent
from events.values import TicketId

T = TypeVar("T")

MOST_NEEDS, _MOST_DONE, _MOST_OTHERS = 10, 30, 3
_FAILING_LINES = 6
_WHOLE = ("question", "approval", "plan", "run")  # the end of these texts says what to do
_KINDS = {
    "branch": "the branch fails its check:",
    "run": "the run:",
    "budget": "the budget is spent:",
    "missing": "not on the branch:",
    "rejected": "rejected:",
    "plan": "the plan:",
    "approval": "held back:",
    "question": "asks:",
    "parked": "parked after",
    "close": "holds others up:",
    "stuck": "cannot open:",
    "blocked": "blocked:",
    "follow_up": "proposed:",
}


def outline(found: NightReport, everything: bool) -> list[Section]:
    def some(entries: Sequence[T], most: int) -> Sequence[T]:
        return entries if everything else entries[:most]

    needs, latest = some(found.needs_you, MOST_NEEDS), some(found.done[::-1], _MOST_DONE)
    added, looks = some(found.added, _MOST_OTHERS), some(found.look_first, MOST_NEEDS)
    rejected = some(found.rejected[::-1], MOST_NEEDS)
    changes = some(found.plan_changes[::-1], MOST_NEEDS)[::-1]
    # A failure is old news once its ticket is done, and has its own entry once that is parked.
    open_failures = [each for each in found.failed[::-1] if each.status not in ("done", "parked")]
    failures = found.failed[::-1] if everything else open_failures[:_MOST_OTHERS]
    owed = [each for each in found.done if each.on_done_failure]
    sections = [
        _paragraph(*_headline(found)),
        Section(_title("Needs you", needs, found.needs_count), list(map(_need, needs))),
        Section(_title("Look first", looks, len(found.look_first)), _looks(found, looks)),
        _owed(some(owed, _MOST_OTHERS), len(owed)),
        Section(
            _title(done_title(found), latest, found.done_count), list(_by_epic(found, latest[::-1]))
        ),
        Section(_title("Rejected", rejected, len(found.rejected)), list(map(_rejected, rejected))),
        Section(
            _title("Changes to the plan", changes, len(found.plan_changes)),
            [Item([excerpt(each.text, 200)]) for each in changes],
        ),
        Section(
            _title("Added by agents", added, len(found.added)),
            [
                Item([Code(e.id), excerpt(e.title), f"(from {e.filed_from}; {e.status})"])
                for e in added
            ],
        ),
        Section(
            _title("Failed attempts", failures, found.failed_count), list(map(_failure, failures))
        ),
        Section("Cost", [Item([line]) for line in _costs(found)]),
        Section("Notes", [Item([note]) for note in notes(found)]),
        _paragraph(*_now(found)),
        Section("To merge", list(_merging(found))),
    ]
    return [section for section in sections if section.items]


def pull_request(found: NightReport, work: Unmerged) -> list[Section]:
    """For a reader who decides whether to merge, and may not have the queue."""
    count = counted(len({each.id for each in found.done}), "ticket")
    if not (found.done or work.others):
        return [_paragraph(f"All the work on {work.branch} is merged into {work.into}.")]
    opening = [f"This covers all that is on {work.branch} and not yet in {work.into}: {count}."]
    if cost := sum((each.cost_usd or 0) + each.earlier_cost_usd for each in found.done):
        opening.append(f"The agents' work on them cost {money(cost)}.")
    sections = [
        _paragraph(" ".join(opening)),
        Section("Needs you", list(map(_need, found.needs_you))),
        Section("Look first", _looks(found, found.look_first)),
        Section(f"Landed on {work.branch}", list(_by_epic(found, found.done))),
        Section(
            "Other commits",
            [Item([Code(short_ref(commit)), excerpt(subject)]) for commit, subject in work.others],
        ),
    ]
    return [section for section in sections if section.items]


def done_title(found: NightReport) -> str:
    branches = dict.fromkeys(each.branch for each in found.done if each.branch)
    return f"Landed on {', '.join(branches)}" if branches else "Done"


def about_done(done: Done) -> Iterator[str]:
    """What a reader needs of a finished ticket besides its title, a line at a time."""
    if done.no_change:
        yield f"Nothing had to change: {excerpt(done.no_change)}"
    elif done.branch:
        yield landed.evidence_sentence(done.evidence, done.size)
        yield from landed.evidence_details(done.evidence_line, done.changed_tests)
        if done.kept_both:
            yield landed.kept_both_sentence(done.kept_both)
        size = [landed.size_in_words(done.size)] if done.size else []
        agent = f"by {done.profile or done.agent}" + f" ({done.model})" * bool(done.model)
        yield "; ".join([*size, landed.repairs_in_words(done.repairs), agent])
    elif done.note.strip():  # where there is a commit, that says what was done
        yield excerpt(done.note)


def cost_of(done: Done) -> str:
    spent = Spent(done.tokens_used or 0, done.cost_usd or 0)
    parts = [] if spent == Spent() else [amount(spent)]
    if done.earlier_cost_usd:
        attempts = counted(done.earlier_attempts, "earlier attempt")
        parts.append(f"{money(done.earlier_cost_usd)} on {attempts}")
    return ", and ".join(parts)


def state_of(done: Done) -> str:
    return "rejected" if done.is_rejected else f"now {done.status}" * (done.status != "done")


def about_rejected(rejected: Rejected) -> str:
    what = "is still on the branch"
    if rejected.stage == "reverted":
        what = f"was undone by {short_ref(rejected.revert)}" if rejected.revert else "was undone"
    return f"{short_ref(rejected.ref)} {what}; now {rejected.status}"


def notes(found: NightReport) -> list[str]:
    lines = list(dict.fromkeys(note for run in found.runs for note in run.notes))
    if found.denied_count:
        lines.append(f"Agents were refused {counted(found.denied_count, 'tool call')}.")
    return lines


def partial_warning(found: NightReport) -> str:
    latest = f"Only the latest {LATEST_READ:,} attempts were read."
    return "" if found.whole else f"{latest} There may be more to look at: see warp report --all."


def merge_warning(found: NightReport) -> str:
    kinds = {need.kind for need in found.needs_you}
    if "branch" in kinds:
        return "Wait: the branch fails its check."
    is_undone = "rejected" not in kinds and not any(each.is_rejected for each in found.done)
    return "" if is_undone else "Wait: rejected work is still on the branch."


def _paragraph(*lines: str) -> Section:
    return Section("", [Item([line]) for line in lines if line])


def _headline(found: NightReport) -> Iterator[str]:
    needs = f"{found.needs_count:,} {'needs' if found.needs_count == 1 else 'need'} you"
    parts = [f"{found.done_count:,} done", counted(found.failed_count, "failed attempt")]
    parts.append(needs if found.needs_count else "nothing needs you")
    parts += [f"{len(found.look_first):,} to look at first"] * bool(found.look_first)
    parts += [f"{money(found.spent.cost_usd)} spent"] * bool(found.spent.cost_usd)
    yield f"{found.period}: {', '.join(parts)}."
    yield partial_warning(found)
    if found.last_event_at is not None and found.last_event_at < found.since:
        yield f"The last event was at {clock(found.last_event_at)}. Look further back with --since."


def _looks(found: NightReport, looks: Sequence[LookFirst]) -> list[Item]:
    titles = {each.id: each.title for each in found.done}
    return [
        Item(
            [Code(look.id), excerpt(titles.get(look.id, ""))],
            [Item([line]) for line in look.text.split("\n")],
        )
        for look in looks
    ]


def _merging(found: NightReport) -> Iterator[Item]:
    if found.merge and (warning := merge_warning(found)):
        yield Item([warning])
    for step in found.merge:
        yield Item([step.text], [Item([Code(command)]) for command in step.commands])


def _title(title: str, shown: Sequence[object], count: int) -> str:
    return f"{title} ({len(shown)} of {count:,}; see --all)" if len(shown) < count else title


def _need(need: Need) -> Item:
    behind = ""
    if need.waiting:
        count = f"{'at least ' * (need.waiting == MOST_COUNTED)}{counted(need.waiting, 'ticket')}"
        behind = f"({count} {'waits' if need.waiting == 1 else 'wait'} behind it)"
    text = " ".join(need.text.split()) if need.kind in _WHOLE else excerpt(need.text, 200)
    lines = need.output.rstrip().split("\n")[-_FAILING_LINES:] if need.kind == "parked" else []
    lines = need.body.strip().split("\n")[:_FAILING_LINES] if need.body else lines
    under = [Item([f"{_KINDS[need.kind]} {text or 'no reason given'}"], output="\n".join(lines))]
    if need.kind == "parked" and need.id and need.log_file:
        under.append(Item([Code(command_line("output", need.id))]))
    if need.kind == "approval" and need.id:
        under.append(Item([Code(command_line("diff", need.id))]))
    if need.command:
        other = ["or", Code(need.alternative)] if need.alternative else []
        under.append(Item([Code(need.command), *other]))
    return Item([Code(need.id or ""), excerpt(need.title), behind], under)


def _rejected(rejected: Rejected) -> Item:
    why = [Item([excerpt(rejected.note)])] if rejected.note.strip() else []
    return Item([Code(rejected.id), excerpt(rejected.title), f"({about_rejected(rejected)})"], why)


def _owed(shown: Sequence[Done], count: int) -> Section:
    title = _title("Done, but --on-done failed; the next run tries again", shown, count)
    return Section(
        title,
        [Item([Code(e.id), excerpt(e.title)], [Item([e.on_done_failure])]) for e in shown],
    )


def _by_epic(found: NightReport, done: Sequence[Done]) -> Iterator[Item]:
    under: dict[TicketId | None, list[Item]] = {}
    for each in done:
        under.setdefault(each.parent_id, []).append(_done(each))
    for epic in found.epics:
        if epic.id in under:
            progress = f"({epic.finished:,} of {epic.children:,} finished)"
            yield Item([Code(epic.id), excerpt(epic.title), progress], under[epic.id])
    yield from under.get(None, ())


def _done(done: Done) -> Item:
    ref = "" if done.no_change else short_ref(done.ref)
    state = f"({state})" if (state := state_of(done)) else ""
    parts = [Code(done.id), excerpt(done.title), Code(ref), cost_of(done), state]
    return Item(parts, [Item([line]) for line in about_done(done)])


def _failure(failed: Failed) -> Item:
    details = f"{clock(failed.at)}, {failed.agent}: {excerpt(failed.reason)}"
    return Item(
        [Code(failed.id), excerpt(failed.title), f"(now {failed.status})"], [Item([details])]
    )


def _costs(found: NightReport) -> Iterator[str]:
    if found.stats.outcomes:
        yield spending_line(found.stats)
    if found.spent_under_way != Spent():
        yield f"Attempts under way have used {amount(found.spent_under_way)} more."
    for run in found.runs:
        yield from budget_of(run)


def _now(found: NightReport) -> Iterator[str]:
    counts = [
        (name, found.counts.get(name, 0)) for name in ("ready", "claimed", "parked", "blocked")
    ]
    yield f"Now: {', '.join(f'{count:,} {name}' for name, count in counts)}."
    for run in found.runs:
        yield from wait_of(run)
