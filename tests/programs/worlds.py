"""An epic of twelve tickets, worked by a real program in each of six worlds, and metered."""

import random
import shlex
from dataclasses import dataclass, field

from events.measures import Phase
from tests.programs.project import Project
from tests.standin.agent import BLOCK, heading
from tests.standin.provider import Provider

TICKETS = 12
# The means of the measured ticket shapes: see docs/cost.md.
PRIMING = Phase(turns=11, tokens=36_000, output=2_400, took=210_000)
WORK = Phase(turns=25, tokens=21_000, output=7_400, took=310_000)
_PROMPT = 700  # tokens of a ticket's body. warp's own words bring it to about 1,000
_STEP = 90  # tokens that a tool call and its result take, besides the file
_LARGEST_FILE = 8_000  # tokens. Codex cuts a longer output short


@dataclass
class World:
    keeps: str = "prefixes"
    models: dict = field(default_factory=dict)
    instructions: int = 0
    """The tokens of the project's own instructions file."""
    read_again: float = 0.2
    own_first: bool = False
    """Whether a ticket reads its own files before the epic's."""
    primes_too_much: bool = False
    """Whether priming reads as much as a fresh start, though forks need only the shared part."""


WORLDS = {
    "usual": World(),
    "cheap-reads": World(
        models={"claude_model": "claude-opus-5-6", "codex_model": "gpt-6.3-astra"}
    ),
    "large-base": World(instructions=28_000),
    "ends-cached": World(keeps="ends"),
    "no-cache": World(keeps="nothing"),
    "little-shared": World(read_again=0.6),
}


@dataclass
class Outcome:
    meter: list
    reported: dict
    contexts: list[str]
    seconds: float
    """Modelled: each turn takes as long as those of the shapes did."""

    @property
    def dollars(self):
        return sum(entry.dollars() for entry in self.meter)


def work_epic(folder, program, world, *options, words=(), priming=PRIMING, works=(WORK,) * TICKETS):
    """On a new queue, with a new cache."""
    files, shared, scripts = _epic(world, priming, works)
    with Provider(world.keeps) as provider, Project(folder, provider, **world.models) as project:
        project.commit(files)
        project.epic("e", scripts, priming=shared)
        project.run(program, *options, words=words)
        attempts = [attempt for ticket in scripts for attempt in project.attempts(ticket)]
        assert [attempt["outcome"] for attempt in attempts] == ["done"] * len(scripts)
        paths = [entry.answer.arguments[0] for entry in provider.meter if entry.answer.action]
        reads = sum(path.startswith("reading/") for path in paths)
        return Outcome(
            meter=provider.meter,
            reported=project.spent(),
            contexts=[attempt["context"] for attempt in attempts],
            seconds=(reads * priming.took / priming.turns + sum(w.took for w in works)) / 1000,
        )


def _epic(world, priming, works):
    """Each ticket needs the epic's files and some of its own, then edits, and works on.

    Returns the files, the script for priming, and those of the tickets.
    """
    files, scripts = {}, {}

    def steps(verb, stem, turns, tokens, output):
        turns = max(turns, 1, -(-tokens // _LARGEST_FILE))
        for number in range(turns):
            name = f"{stem}{number}.txt"
            files[name] = heading(name) + "\n" + _text(name, (tokens - output) // turns - _STEP)
            yield shlex.join([verb, name, str(max(0, output // turns - 30))])

    def reading(stem, turns, tokens):
        sizes = (round(priming.tokens * tokens), round(priming.output * tokens))
        return list(steps("@know", f"reading/{stem}-", round(priming.turns * turns), *sizes))

    own_turns = max(0.56, world.read_again)
    shared = reading("epic", 1 - own_turns, 1 - world.read_again)
    for number, work in enumerate(works, 1):
        ticket = f"t{number:02}"
        own = reading(ticket, own_turns, world.read_again)
        script = [
            *(own + shared if world.own_first else shared + own),
            f"@write made/{ticket}.txt {ticket}",
            *steps("@read", f"work/{ticket}-", work.turns - 2, work.tokens, work.output),
            f"@say 'Made {ticket}. {_text(ticket, 40).replace(chr(10), ' ')}\\n{BLOCK}'",
        ]
        scripts[ticket] = [_text(ticket, _PROMPT - len("".join(script)) // 4), *script]
    if world.instructions:
        files["AGENTS.md"] = files["CLAUDE.md"] = _text("instructions", world.instructions)
    wasted = reading("none", own_turns, world.read_again) if world.primes_too_much else []
    return files, [*shared, *wasted, "@say Ready."], scripts


def _text(seed, tokens):
    draw = random.Random(seed)
    words = [f"{draw.getrandbits(28):07x}" for _ in range(max(1, tokens // 2))]
    return "\n".join(" ".join(words[n : n + 50]) for n in range(0, len(words), 50))
