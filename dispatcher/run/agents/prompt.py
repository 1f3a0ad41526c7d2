"""The prompts for a ticket, and for priming its epic."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Literal

import jinja2
import jinja2.meta
from msgspec import Struct
from msgspec.structs import asdict

from events.attempts import Attempt, Outcome, Repair
from events.errors import BadInput
from events.replies import Claim, Finished

Opening = Literal["fresh", "fork", "resume", "unfinished", "repair", "reminder"]

_SIBLINGS = 3  # every turn pays for each note
_THE_SAME_IN_AN_EPIC = {"parent", "parent_id", "ancestors", "verify"}
_LARGEST_TEMPLATE = 256 * 1024
_JINJA = jinja2.Environment(trim_blocks=True, undefined=jinja2.ChainableUndefined)


class Situation(Struct, frozen=True, kw_only=True):
    """What a prompt tells besides the claim."""

    opening: Opening
    directory: str
    verify: str | None = None
    repair: Repair | None = None
    siblings: Sequence[Finished] = ()
    changed: Sequence[str] = ()
    moved: bool = False
    epic_changed: bool = False
    earlier_work: bool = False
    subjects: Sequence[str] | None = None
    rejected_diff: str = ""


class Prompts:
    """`--prompt FILE` comes before the ticket, or in its place if it gives the body."""

    def __init__(self, path: str | Path | None = None) -> None:
        self._own, self._priming = _our_template("prompt.jinja"), _our_template("priming.jinja")
        self._users, self._gives_ticket, self._suits_any_ticket = None, False, False
        if path is not None:
            self._users, used = _read_template(Path(path))
            self._gives_ticket = "body" in used
            self._suits_any_ticket = used <= _THE_SAME_IN_AN_EPIC

    def write(self, claim: Claim, situation: Situation) -> str:
        values = asdict(claim) | asdict(situation)
        asked = (each.question for each in reversed(claim.attempts) if each.question)
        text = self._own.render(
            values,
            instructions=self._instructions(values),
            instructions_give_ticket=self._gives_ticket,
            question=next(asked, ""),
        )
        return _as_prompt(text)

    def priming(self, claim: Claim, titles: Sequence[str], verify: str | None) -> str:
        """Every ticket of the epic will carry it, so it tells nothing of the claim's own."""
        values = asdict(claim) | {"verify": verify}
        instructions = self._instructions(values) if self._suits_any_ticket else ""
        return _as_prompt(self._priming.render(values, instructions=instructions, titles=titles))

    def _instructions(self, values: dict[str, object]) -> str:
        try:
            return self._users.render(values).strip() if self._users else ""
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise BadInput("bad_input", f"The --prompt template failed: {error}.") from None


def _as_prompt(text: str) -> str:
    # Claude Code would run a prompt that starts with a slash as one of its commands.
    return re.sub(r"^(?=/)", "Instructions: ", text.strip()) + "\n"


def _our_template(name: str) -> jinja2.Template:
    return _JINJA.from_string(files(__package__).joinpath(name).read_text())


def _read_template(path: Path) -> tuple[jinja2.Template, set[str]]:
    """The template, and the names that it uses."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_TEMPLATE + 1)
        if len(data) > _LARGEST_TEMPLATE:
            raise BadInput("too_large", f"{path} is larger than {_LARGEST_TEMPLATE >> 10} KB.")
        text = data.decode(json.detect_encoding(data))
        template = _JINJA.from_string(text)
    except OSError as error:
        raise BadInput("bad_input", f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        message = f"{path} is not UTF-8 or UTF-16 text."
        raise BadInput("bad_input", message, "Save it as UTF-8.") from None
    except jinja2.TemplateSyntaxError as error:
        hint = "It is a Jinja template: put literal braces between {% raw %} and {% endraw %}."
        raise BadInput("bad_input", f"{path}:{error.lineno}: {error.message}", hint) from None
    used = jinja2.meta.find_undeclared_variables(_JINJA.parse(text))
    known = {*Claim.__struct_fields__, *Situation.__struct_fields__}
    if unknown := used - known:
        message = f"{path} uses {', '.join(sorted(unknown))}, which a prompt does not have."
        raise BadInput("bad_input", message, f"It has {', '.join(sorted(known))}.")
    return template, used


def siblings_of(claim: Claim, history: Sequence[Attempt]) -> list[Finished]:
    """The latest to finish with a note, but for those that the claim gives as blockers."""
    done = {
        each.ticket: Finished(id=each.ticket, title="", note=each.note, ref="")
        for each in history
        if each.outcome is Outcome.DONE and claim.parent_id and each.parent_id == claim.parent_id
    }
    if claim.previous is not None:
        done[claim.previous.id] = claim.previous
    given = {claim.id, *(blocker.id for blocker in claim.blockers)}
    return [each for each in done.values() if each.note and each.id not in given][-_SIBLINGS:]
