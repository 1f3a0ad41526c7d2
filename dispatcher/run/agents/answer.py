"""What an agent meant: the one place that weighs its program's end against what it said.

It can speak in three ways: through its program, by `warp complete` and the like, and in its
result file. Where they differ the later of those counts, and any word counts for more than how
the program ended.
"""

from msgspec.structs import replace

from dispatcher.run.agents.driver import Conversation, Reply, Request
from dispatcher.run.budget import Spending
from dispatcher.run.journal import Journal
from dispatcher.run.result_file import ResultFile, read_result
from dispatcher.run.verdict import (
    CLAIM_ENDED,
    Away,
    Broken,
    Passed,
    Rejected,
    Stopped,
    Unavailable,
    Verdict,
)
from events.attempts import Outcome, Report, reported

_SAID = ("note", "ref", "no_change", "changed_tests")
_SPLIT = "split into subtasks; it is offered again when they are finished"


async def ask(agent: Conversation, request: Request, journal: Journal) -> Verdict:
    """One try. It has passed if the work is ready for its checks."""
    journal.answered(has_worked=False)
    journal.next_step()
    journal.record(no_change="")
    journal.tab.is_trying = True
    try:
        verdict, reply = await _hear(agent, request, journal)
        if verdict is reply.if_unsaid:
            journal.log.say("it did not say how the ticket stands, so it is asked")
            verdict, _ = await _hear(agent, replace(request, is_reminder=True), journal)
    finally:
        journal.tab.end_try()
    if verdict is not CLAIM_ENDED:
        journal.answered(has_worked=isinstance(verdict, Passed | Stopped))
    return verdict


async def _hear(agent: Conversation, request: Request, journal: Journal) -> tuple[Verdict, Reply]:
    try:
        reply = await agent.reply(request)
    finally:  # even one that is cut off may have left a note
        measured, written = journal.tab.step, _read_result(journal)
        _record(journal, written.report, measured)
    _record(journal, Report(**reported(reply.report, written.report)), measured)
    said, saying = await journal.said()
    _record(journal, report := Report(**reported(reply.report, saying, written.report)), measured)
    if said is Outcome.RETURNED:
        return CLAIM_ENDED, reply
    journal.follow_up((*reply.follow_ups, *written.follow_ups))
    return meaning(reply, written.status or said, written, report), reply


def meaning(reply: Reply, said: Outcome | None, written: ResultFile, report: Report) -> Verdict:
    """`report` is all that it said, in whichever way. There is no I/O here."""
    ended, subtasks = reply.verdict, reply.subtasks + written.subtasks
    reason, output = report.reason, ""
    if isinstance(ended, Rejected | Unavailable):
        reason, output = reason or ended.reason, ended.output
    if isinstance(ended, Broken):
        return ended
    if report.question:
        return Stopped(Outcome.ASKED, Report(question=report.question))
    if written.report.retry_at is not None or said is Outcome.DEFERRED:
        reason = reason or "the command asked to try again later"
        return Unavailable(Away.PROVIDER, reason, output, (report.retry_at or 0) / 1000 or None)
    if said is Outcome.FAILED:
        return Rejected(reason or "the command released it as failed", output)
    if said is Outcome.RELEASED:
        return Stopped(said, Report(reason=reason or "the command released it", output=output))
    if said is not Outcome.DONE and not isinstance(ended, Passed):
        return ended
    if subtasks or said is Outcome.SPLIT:
        return Stopped(Outcome.SPLIT, Report(reason=report.reason or _SPLIT), subtasks)
    if fault := _essential_fault(written):
        return Rejected(f"its result file cannot be used: {fault}")
    if reply.if_unsaid and said is not Outcome.DONE and not report.no_change:
        return reply.if_unsaid
    return Passed()


def _record(journal: Journal, report: Report, measured: Spending) -> None:
    """All of it but what depends on the verdict. No agent can unsay what its driver measured."""
    journal.spend(Spending.of(report).corrected_by(measured))
    journal.record(**{name: text for name in _SAID if (text := getattr(report, name))})


def _read_result(journal: Journal) -> ResultFile:
    written = read_result(journal.receipt.result_file)
    if written.faults:
        faults = "; ".join(f"{name}: {fault}" for name, fault in written.faults.items())
        journal.log.say(f"not used from the result file: {faults}\n{written.text}".rstrip())
        journal.warn(f"not used from its result file: {faults}")
    return written


def _essential_fault(written: ResultFile) -> str | None:
    """Work is not done if its agent may have tried to split it, or to ask, and was not heard."""
    if written.is_unreadable:
        return written.faults["the file"]
    names = (name for name in ("subtasks", "question", "retry_at") if name in written.faults)
    return next((f"{name}: {written.faults[name]}" for name in names), None)
