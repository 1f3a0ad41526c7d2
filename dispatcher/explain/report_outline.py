"""The report in words: what needs you, what landed, what agents added, and what it cost."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from dispatcher.explain.costs import saving_lines, spending_line
from dispatcher.explain.describing import excerpt, short_ref
from dispatcher.explain.needs import MOST_COUNTED, Need
from dispatcher.explain.outline import Code, Item, Section
from dispatcher.explain.report import Done, Failed, NightReport, Rejected
from dispatcher.explain.run_status import budget_of, wait_of
from dispatcher.presenting import clock, command_line, counted, money
from events.attempts import CONSEQUENCES, Outcome
from events.values import TicketId

T = TypeVar("T")

_MOST_NEEDS, _MOST_DONE, _MOST_OTHERS = 8, 18, 3
_FAILING_LINES = 6
_WHOLE = ("question", "plan", "run")  # the end of these texts says what to do
_KINDS = {
    "branch": "the branch fails its check:",
    "run": "the run:",
    "budget": "the budget is spent:",
    "missing": "not on the branch:",
    "rejected": "rejected:",
    "plan": "the plan:",
    "question": "asks:",
    "parked": "parked after",
    "close": "holds others up:",
    "stuck": "cannot open:",
    "blocked": "blocked:",
    "follow_up": "proposed:",
}
_LOOKS = {
    "flake": "a check failed, and then passed:",
    "denied": "its agent was denied",
    "kept_both": "kept both sides of a conflict in",
}


def outline(found: NightReport, everything: bool) -> list[Section]:
    def some(entries: Sequence[T], most: int) -> Sequence[T]:
        return entries if everything else entries[:most]

    outcomes = found.stats.outcomes
    done = len(found.done) if found.whole else outcomes.get(Outcome.DONE, 0)
    failed = sum(count for name, count in outcomes.items() if CONSEQUENCES[Outcome(name)].counts)
    needs, latest = some(found.needs_you, _MOST_NEEDS), some(found.done[::-1], _MOST_DONE)
    added, looks = some(found.added, _MOST_OTHERS), some(found.look_first, _MOST_NEEDS)
    rejected = some(found.rejected[::-1], _MOST_NEEDS)
    changes = some(found.plan_changes[::-1], _MOST_NEEDS)[::-1]
    # A failure is old news once its ticket is done, and has its own entry once that is parked.
    open_failures = [each for each in found.failed[::-1] if each.status not in ("done", "parked")]
    failures = found.failed[::-1] if everything else open_failures[:_MOST_OTHERS]
    owed = [each for each in found.done if each.on_done_failure]
    branches = dict.fromkeys(each.branch for each in found.done if each.branch)
    landed = f"Landed on {', '.join(branches)}" if branches else "Done"
    costs = [spending_line(found.stats), *saving_lines(found.stats)] if outcomes else []
    notes = dict.fromkeys(note for run in found.runs for note in run.notes)
    sections = [
        Section("", [Item([line]) for line in _headline(found, done, failed)]),
        Section(_title("Needs you", needs, found.needs_count), list(map(_need, needs))),
        Section(
            _title("Look first", looks, len(found.look_first)),
            [Item([Code(e.id), f"{_LOOKS[e.kind]} {excerpt(e.text, 200)}"]) for e in looks],
        ),
        _owed(some(owed, _MOST_OTHERS), len(owed)),
        Section(_title(landed, latest, done), list(_by_epic(found, latest[::-1]))),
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
        Section(_title("Failed attempts", failures, failed), list(map(_failure, failures))),
        Section(
            "Cost",
            [Item([line]) for line in [*costs, *_budgets(found)]],
        ),
        Section("Notes", [Item([note]) for note in notes]),
        Section("", [Item([line]) for line in _now(found)]),
    ]
    return [section for section in sections if section.items]


def _headline(found: NightReport, done: int, failed: int) -> Iterator[str]:
    needs = f"{found.needs_count:,} {'needs' if found.needs_count == 1 else 'need'} you"
    parts = [f"{done:,} done", counted(failed, "failed attempt")]
    parts.append(needs if found.needs_count else "nothing needs you")
    parts += [f"{len(found.look_first):,} to look at first"] * bool(found.look_first)
    parts += [f"{money(found.spent.cost_usd)} spent"] * bool(found.spent.cost_usd)
    yield f"Since {clock(found.since)}: {', '.join(parts)}."
    if found.last_event_at is not None and found.last_event_at < found.since:
        yield f"The last event was at {clock(found.last_event_at)}. Look further back with --since."


def _title(title: str, shown: Sequence[object], count: int) -> str:
    return f"{title} ({len(shown)} of {count:,}; see --all)" if len(shown) < count else title


def _need(need: Need) -> Item:
    behind = ""
    if need.waiting:
        count = f"{'at least ' * (need.waiting == MOST_COUNTED)}{counted(need.waiting, 'ticket')}"
        behind = f"({count} {'waits' if need.waiting == 1 else 'wait'} behind it)"
    text = " ".join(need.text.split()) if need.kind in _WHOLE else excerpt(need.text, 200)
    lines = need.output.rstrip().split("\n")[-_FAILING_LINES:] if need.kind == "parked" else []
    under = [Item([f"{_KINDS[need.kind]} {text or 'no reason given'}"], output="\n".join(lines))]
    if need.kind == "parked" and need.id and need.log_file:
        under.append(Item([Code(command_line("output", need.id))]))
    if need.command:
        other = ["or", Code(need.alternative)] if need.alternative else []
        under.append(Item([Code(need.command), *other]))
    return Item([Code(need.id or ""), excerpt(need.title), behind], under)


def _rejected(rejected: Rejected) -> Item:
    commit = short_ref(rejected.ref)
    what = f"{commit} is still on the branch"
    if rejected.stage == "reverted":
        what = f"{commit} was undone by {short_ref(rejected.revert)}"
    why = [Item([excerpt(rejected.note)])] if rejected.note.strip() else []
    return Item(
        [Code(rejected.id), excerpt(rejected.title), f"({what}; now {rejected.status})"], why
    )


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
    ref = short_ref(done.ref)
    cost = "" if done.cost_usd is None else money(done.cost_usd)
    if done.no_change:
        why = Item([f"nothing had to change: {excerpt(done.no_change)}"])
        return Item([Code(done.id), excerpt(done.title), cost], [why])
    # Where there is a commit, that says what was done.
    note = [Item([excerpt(done.note)])] if done.note.strip() and not done.branch else []
    if done.kept_both:
        note.append(Item([f"{_LOOKS['kept_both']} {excerpt(', '.join(done.kept_both))}"]))
    now = f"(now {done.status})" * (done.status != "done")
    return Item([Code(done.id), excerpt(done.title), Code(ref), cost, now], note)


def _failure(failed: Failed) -> Item:
    details = f"{clock(failed.at)}, {failed.agent}: {excerpt(failed.reason)}"
    return Item(
        [Code(failed.id), excerpt(failed.title), f"(now {failed.status})"], [Item([details])]
    )


def _budgets(found: NightReport) -> list[str]:
    return [line for run in found.runs for line in budget_of(run)]


def _now(found: NightReport) -> Iterator[str]:
    counts = [
        (name, found.counts.get(name, 0)) for name in ("ready", "claimed", "parked", "blocked")
    ]
    yield f"Now: {', '.join(f'{count:,} {name}' for name, count in counts)}."
    for run in found.runs:
        yield from wait_of(run)
