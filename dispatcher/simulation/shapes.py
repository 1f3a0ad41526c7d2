"""Ticket shapes: how many turns, tokens and seconds a ticket's priming and work take."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import astuple

from dispatcher.imports.messages import naming
from events.errors import BadInput
from events.measures import Phase

_LARGEST_FILE = 8 << 20
_WIDEST = 2.5  # standard deviations: about as far as the measured tasks reach


class _Figure(Struct, frozen=True):
    """A lognormal figure. `tie` is how closely it follows the other figures of its phase."""

    median: int
    mean: int
    tie: float

    def draw(self, random: Random, common: float) -> float:
        sigma = math.sqrt(2 * math.log(self.mean / self.median))
        normal = self.tie * common + math.sqrt(1 - self.tie**2) * random.gauss()
        return self.median * math.exp(sigma * max(-_WIDEST, min(_WIDEST, normal)))


class _Fit(Struct, frozen=True, kw_only=True):
    turns: _Figure
    tokens: _Figure
    output: _Figure
    seconds: _Figure

    @property
    def median(self) -> Phase:
        turns, tokens, output, seconds = (each.median for each in astuple(self))
        return Phase(turns=turns, tokens=tokens, output=output, took=1000 * seconds)

    def draw(self, random: Random) -> Phase:
        common = random.gauss()
        tokens = round(self.tokens.draw(random, common))
        return Phase(
            turns=max(1, round(self.turns.draw(random, common))),
            tokens=tokens,
            output=min(tokens, round(self.output.draw(random, common))),
            took=round(1000 * self.seconds.draw(random, common)),
        )


# Fitted to tasks in the Claude Code transcripts that entireio/cli publishes (MIT). docs/cost.md
# says how they were counted.
_PRIMING = _Fit(
    turns=_Figure(7, 11, tie=0.9),
    tokens=_Figure(27_000, 36_000, tie=0.4),
    output=_Figure(1_200, 2_450, tie=0.95),
    seconds=_Figure(84, 210, tie=0.9),
)
_WORK = _Fit(
    turns=_Figure(20, 25, tie=0.9),
    tokens=_Figure(14_000, 21_000, tie=0.9),
    output=_Figure(5_000, 7_200, tie=0.9),
    seconds=_Figure(248, 310, tie=0.75),
)


class Shapes(Struct, frozen=True):
    """Phases to draw from. With none, they are drawn from the fit to real tasks."""

    name: str = "public Claude Code transcripts"
    primings: Sequence[Phase] = ()
    works: Sequence[Phase] = ()

    def priming(self, random: Random) -> Phase:
        return random.choice(self.primings) if self.primings else _PRIMING.draw(random)

    def work(self, random: Random) -> Phase:
        return random.choice(self.works) if self.works else _WORK.draw(random)


MEDIAN_SHAPE = Shapes("the median task", [_PRIMING.median], [_WORK.median])

_Turns = Annotated[int, Meta(ge=0, le=10_000)]
_Tokens = Annotated[int, Meta(ge=0, le=100_000_000)]
_Seconds = Annotated[float, Meta(ge=0, le=1_000_000)]


class _Row(Struct, frozen=True):
    prime_turns: _Turns
    prime_tokens: _Tokens
    prime_output: _Tokens
    prime_seconds: _Seconds
    work_turns: Annotated[int, Meta(ge=1, le=10_000)]
    work_tokens: _Tokens
    work_output: _Tokens
    work_seconds: _Seconds

    def phase(self, name: str) -> Phase:
        columns = ("turns", "tokens", "output", "seconds")
        turns, tokens, output, seconds = (getattr(self, f"{name}_{each}") for each in columns)
        return Phase(turns=turns, tokens=tokens, output=output, took=round(1000 * seconds))


def read_shapes(path: Path) -> Shapes:
    """A CSV file with a row for each measured task."""
    hint = f"It needs the columns {', '.join(_Row.__struct_fields__)}, with plain numbers."
    with naming(str(path)), path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise BadInput("too_large", f"{path} is larger than {_LARGEST_FILE >> 20} MB.")
    text = data.decode("utf-8-sig", "replace")
    delimiter = max(",;\t", key=text.count)
    table = csv.DictReader(
        io.StringIO(text, newline=""), restkey="", delimiter=delimiter, skipinitialspace=True
    )
    try:
        table.fieldnames = ["_".join(name.lower().split()) for name in table.fieldnames or ()]
        if missing := [name for name in _Row.__struct_fields__ if name not in table.fieldnames]:
            raise BadInput("bad_input", f"The first line of {path} lacks {missing[0]}.", hint)
        rows = [msgspec.convert(row, _Row, strict=False) for row in table if any(row.values())]
    except (msgspec.ValidationError, csv.Error) as error:
        raise BadInput("bad_input", f"{path}, line {table.line_num}: {error}.", hint) from None
    if not rows:
        raise BadInput("bad_input", f"{path} has no rows.", hint)
    return Shapes(path.name, *([row.phase(name) for row in rows] for name in ("prime", "work")))
