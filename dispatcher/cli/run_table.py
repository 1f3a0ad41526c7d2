"""The live table of a run: each job's ticket, stage and spending, and the night's progress."""

from collections.abc import Iterator

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dispatcher.fleet.placement import Placement
from dispatcher.presenting import clock, inline, money
from dispatcher.run.journal import Journal
from dispatcher.run.results import spending
from dispatcher.run.runner import Runner
from events.times import roughly

_OTHER_LINES = 9
_BAR = 20
_NARROW = 100


class Display(Live):
    """The table at the foot of the terminal, with the progress lines scrolling above it."""

    def __init__(self) -> None:
        super().__init__(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def log(self, line: str) -> None:
        self.console.print(Text.from_ansi(line), soft_wrap=True)


class RunTable:
    """Drawn from another thread, so it copies whatever the run may change."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._clock = runner, runner.control.clock
        self._began = self._clock.now()

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        attempts = {attempt.worker: attempt for attempt in list(self._runner.attempts.values())}
        workers, room = self._runner.config.workers, max(1, options.max_height - _OTHER_LINES)
        shown = sorted(list(dict.fromkeys([*attempts, *range(min(room, workers))]))[:room])
        titles = ["Job", "Ticket", "Start", "Stage", "For", "Spent", "Title"]
        if self._runner.is_fleet:
            placement = ["Placement"] * (options.max_width >= _NARROW)
            titles[:1] = ["Worker", "Agent", *placement]

        table = Table(box=box.SIMPLE_HEAD, expand=True, show_edge=False, pad_edge=False)
        for title in titles[:-1]:
            table.add_column(title, no_wrap=True, max_width=20)
        table.add_column("Title", no_wrap=True, ratio=1)
        for worker in shown:
            cells = self._cells(attempts[worker]) if worker in attempts else {}
            rest = (cells.get(title, Text()) for title in titles[2:])
            table.add_row(str(worker), cells.get(titles[1], Text("idle", style="dim")), *rest)
        yield Text()
        yield table
        lines = [f"and {workers - len(shown)} more workers"] * (workers > len(shown))
        for line in (*lines, *self._other_agents()):
            yield _line(line, "dim")
        if wait := self._runner.gate.wait():
            until = f", until {clock(round(wait.until * 1000))}" if wait.until else ""
            yield _line(f"Waiting: {wait.reason}{until}", "yellow")
        yield self._progress()
        yield _line(self._totals(), "dim")

    def _cells(self, attempt: Journal) -> dict[str, Text]:
        claim, report = attempt.claim, attempt.report
        start = report.context or (("warm" if claim.warm else "cold") if claim.parent_id else "")
        repair = f" (repair {len(report.repairs)})" if report.repairs else ""
        return {
            "Agent": Text(inline(attempt.agent.name), style="bold"),
            "Placement": Text(Placement(attempt.agent.pin).affinity),
            "Ticket": Text(inline(claim.id)),
            "Start": Text(start, style="cyan" if start in ("cold", "fresh") else "yellow"),
            "Stage": Text(attempt.stage + repair, style="magenta" if repair else ""),
            "For": Text(self._since(attempt.began)),
            "Spent": Text(spending(report.cost_usd, report.tokens)),
            "Title": Text(inline(claim.title)),
        }

    def _other_agents(self) -> Iterator[str]:
        others = [agent for agent in self._runner.agents if agent not in self._runner.attempts]
        groups = {"Down": [agent for agent in others if agent.down]}
        if self._runner.is_fleet and self._runner.gate.wait() is None:
            up = [agent for agent in others if not agent.down]
            groups["Waiting for a worker"] = [each for each in up if each.activity == "queued"]
            groups["Waiting for a ticket"] = [each for each in up if each.activity != "queued"]
        for title, agents in groups.items():
            if agents:
                yield f"{title}: {', '.join(agent.name for agent in agents)}"

    def _progress(self) -> Text:
        counts, done = self._runner.queue_counts, self._runner.tally.counts["done"]
        left = {name: counts.get(name, 0) for name in ("claimed", "ready", "blocked", "parked")}
        filled = _BAR * done // max(1, done + sum(left.values()))
        words = [f"{done} done", *(f"{count} {name}" for name, count in left.items() if count)]
        bar = Text.assemble(("━" * filled, "green"), ("─" * (_BAR - filled), "dim"), " ")
        return bar + _line(", ".join(words))

    def _totals(self) -> str:
        options, budget = self._runner.config, self._runner.gate.budget
        parts = [self._since(self._began)]
        if options.max_cost is not None:
            parts.append(f"{money(budget.dollars.spent)} of {money(options.max_cost)}")
        if options.max_tokens is not None:
            parts.append(f"{budget.tokens.spent:,.0f} of {options.max_tokens:,} tokens")
        if len(parts) == 1 and (spent := spending(**budget.spent)):
            parts.append(f"{spent} spent")
        counts = dict(self._runner.tally.counts).items()
        parts += [f"{count} {outcome}" for outcome, count in counts if count and outcome != "done"]
        return ", ".join(parts) + (f", landing on {options.land}" if options.land else "")

    def _since(self, began: float) -> str:
        return roughly(int((self._clock.now() - began) * 1000))


def _line(text: str, style: str = "") -> Text:
    return Text(inline(text), style=style, no_wrap=True, overflow="ellipsis")
