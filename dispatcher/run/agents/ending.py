"""What a program's answer makes of the attempt."""

import re

from dispatcher.run.agents.driver import Reply
from dispatcher.run.agents.program import Program
from dispatcher.run.agents.prompt import read_answer
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.result_file import clipped
from dispatcher.run.verdict import Passed, Rejected
from events.attempts import Report

_QUESTION = re.compile("[?\uff1f\u061f][*_]*$")
_AFTER_A_QUESTION = re.compile(r"([-*]|\w[.)]) |(please )?let me know", re.IGNORECASE)
_COURTESY = re.compile(
    r"(?:(?:is there|do you need|need|would you like) )?(?:anything|something) else"
    r"|(?:how|what) else (?:can|may) I|(?:does|did) (?:that|this) help|any (?:other|more) questions"
    r"|(?:would you like|do you want|want|shall I) .*\b(?:also|too|as well|anyway|anything else)\b"
    r"|what (?:would you like|should I|shall I).* next\?",
    re.IGNORECASE,
)


def conclude(transcript: Transcript, program: Program, worked: bool) -> Reply:
    """`worked` says whether any file has changed. If one has, the checks judge it."""
    if (trouble := transcript.trouble) is not None:
        return Reply(trouble.verdict(program.title))

    prose, block = read_answer(transcript.last_message)
    if block.faults:
        faults = "; ".join(f"{name}: {fault}" for name, fault in block.faults.items())
        reason = clipped(f"the warp block at the end of the answer cannot be read ({faults})")
        transcript.log_error(reason)
        meant_to_stop = re.search(r'"(subtasks|question)"', transcript.last_message)
        if meant_to_stop and not (block.subtasks or block.report.question):
            return Reply(Rejected(reason))

    note, question, no_change = clipped(prose), block.report.question, block.report.no_change
    if not (worked or question or no_change or block.subtasks):
        if transcript.denied and not transcript.question:
            denied = f"{program.title} was denied {transcript.denied[-1]}, and changed nothing."
            reason = clipped(f"{denied} {program.how_to_allow}")
            return Reply(Rejected(reason), Report(note=note))
        question = clipped(transcript.question) or (note if _ends_with_question(note) else "")
    return Reply(
        Passed(),
        report=Report(note=note, question=question, no_change=no_change),
        subtasks=block.subtasks,
        follow_ups=block.follow_ups,
    )


def _ends_with_question(text: str) -> bool:
    """A list of choices may follow it. An offer of more help waits for no answer."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    while lines and not _QUESTION.search(lines[-1]) and _AFTER_A_QUESTION.match(lines[-1]):
        lines.pop()
    if not (lines and _QUESTION.search(lines[-1])):
        return False
    sentence = re.split(r"[.!] +", lines[-1])[-1].strip("*_")
    return "?" in sentence.rstrip("?") or not _COURTESY.match(sentence)
