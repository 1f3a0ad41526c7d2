"""The block with which an agent's last message must end. Its prose is never interpreted."""

import re

import msgspec

from dispatcher.run.agents.driver import Reply
from dispatcher.run.agents.program import Program
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.result_file import ResultFile, clipped, convert_result
from dispatcher.run.verdict import Away, Passed, Rejected, Stopped, Unavailable
from events.attempts import Outcome, Report

_OPENING = re.compile(r"^[ \t]*```+[ \t]*warp\b", re.MULTILINE | re.IGNORECASE)
_DECIDING = ("question", "no_change", "subtasks")


def split_block(message: str) -> tuple[str, dict[str, object] | None]:
    """Its prose, and the JSON object in the block that ends it, if one does."""
    openings, text = list(_OPENING.finditer(message)), message.rstrip()
    if not (openings and text.endswith("```")):
        return message, None
    last = openings[-1]
    try:
        fields = msgspec.json.decode(text[last.end() :].rstrip("`"), type=dict[str, object])
    except (RecursionError, ValueError, msgspec.DecodeError):
        return message, None
    return message[: last.start()].strip(), fields


def read_answer(message: str) -> tuple[str, ResultFile | None]:
    """A block that does not say how the ticket stands is no block."""
    prose, fields = split_block(message)
    if fields is None:
        return message, None
    status, block = fields.pop("status", None), convert_result(fields, message)
    if any(name in block.faults for name in _DECIDING):
        return message, None
    is_decided = block.report.question or block.report.no_change or block.subtasks
    if is_decided or status is None or str(status).strip().lower() == "done":
        return prose, block
    return message, None


def conclude(
    transcripts: list[Transcript], program: Program, worked: bool, is_answering: bool
) -> Reply:
    """For an answer, and that to the reminder if there was one.

    `worked` says whether any file has changed. `is_answering` says that the model is known to be
    there, for a program that counts no tokens: some give a rate limit as their last message.
    """
    last = transcripts[-1]
    if last.trouble is not None:
        return Reply(last.trouble.verdict(program.title))
    prose, block = read_answer(last.last_message)
    messages = [*(each.last_message for each in transcripts[:-1]), prose]
    note = clipped("\n\n".join(dict.fromkeys(filter(None, messages))))
    asked = clipped(next((each.question for each in transcripts if each.question), ""))

    if block is None:
        said = clipped(next(filter(None, messages), f"{program.title} ended without a word."))
        if last.denied:  # at which some agents end their turn
            said = clipped(f"{said}\n\nIt was denied {last.denied[-1]}. {program.how_to_allow}")
        if_unsaid: Stopped | Unavailable = Stopped(Outcome.ASKED, Report(question=said))
        if not (last.has_counted_tokens or is_answering):
            if_unsaid = Unavailable(Away.PROVIDER, f"the model may not have answered: {said}")
        return Reply(Passed(), Report(note=note, question=asked), if_unsaid=if_unsaid)

    question, no_change = block.report.question, block.report.no_change
    if not (worked or question or no_change or block.subtasks):
        question, denied = asked, [tool for each in transcripts for tool in each.denied]
        if denied and not asked:
            reason = f"{program.title} was denied {denied[-1]}, and changed nothing."
            return Reply(Rejected(clipped(f"{reason} {program.how_to_allow}")), Report(note=note))
    reason = block.report.changed_tests
    report = Report(note=note, question=question, no_change=no_change, changed_tests=reason)
    return Reply(Passed(), report, block.subtasks, block.follow_ups)
