"""The agents' timelines as a picture. It needs the `plot` extra."""

import warnings
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import ColorType

from dispatcher.presenting import counted
from dispatcher.simulation.model import Workload
from dispatcher.simulation.scoring import Runs, Stint, score
from events.errors import BadInput
from events.times import roughly
from events.values import Millis, TicketId

_COLD, _LOOSE, _LOOSE_PRIMING = "#16161d", "#e2e2e2", "#ababab"
_UNITS = {"hours": 3_600_000, "minutes": 60_000, "seconds": 1000}
_SHADES = matplotlib.colormaps["tab20"]
# The strong shades first. Grey is kept for tickets with no epic.
_PALETTE = [_SHADES(n) for n in (*range(0, 20, 2), *range(1, 20, 2)) if n not in (14, 15)]
_NAMED_EPICS = 10

Colours = dict[TicketId | None, ColorType]


def draw(results: list[tuple[Workload, Runs]], path: Path) -> None:
    """A column for each workload and a panel for each policy, on one scale of time."""
    # Names from a backlog are text, not formulas, and may have letters that the font lacks.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        try:
            timelines(results).savefig(path, dpi=110)
        except OSError as error:
            raise BadInput("bad_input", f"Cannot write {path}: {error.strerror}.") from None


def timelines(results: list[tuple[Workload, Runs]]) -> Figure:
    first, policies = results[0]
    height = len(policies) * (0.55 + 0.2 * min(first.agents, 20)) + 1.1
    figure = Figure((3 + 7 * len(results), height), layout="constrained")
    grid = figure.subplots(len(policies), len(results), sharex="col", squeeze=False)
    for panels, (workload, runs) in zip(grid.T, results, strict=True):
        colours = _colours(workload)
        longest = max((stint.end for stints in runs.values() for stint in stints), default=0)
        unit = next((name for name, size in _UNITS.items() if longest >= 2 * size), "seconds")
        for panel, (policy, stints) in zip(panels, runs.items(), strict=True):
            _draw_run(panel, workload, stints, colours, _UNITS[unit])
            panel.set_title(f"{policy}: {_verdict(workload, stints)}", loc="left", fontsize=10)
        panels[-1].set_xlim(0, (longest or 1) / _UNITS[unit])
        panels[-1].set_xlabel(f"simulated {unit}, {workload.name}")
    legend = _legend(first if len(results) == 1 else None)
    figure.legend(handles=legend, loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


def _draw_run(
    panel: Axes, workload: Workload, stints: list[Stint], colours: Colours, unit: Millis
) -> None:
    boxes, fills = [], []
    for stint in stints:
        primed = stint.end - workload.jobs[stint.ticket].work
        priming = _COLD if stint.cold_start else _LOOSE_PRIMING
        top, bottom = stint.agent + 0.6, stint.agent + 1.4
        parts = ((stint.start, primed, priming), (primed, stint.end, colours[stint.parent]))
        for start, end, fill in parts:
            if start < end:
                left, right = start / unit, end / unit
                boxes.append([(left, top), (right, top), (right, bottom), (left, bottom)])
                fills.append(fill)
    panel.add_collection(PolyCollection(boxes, facecolors=fills, linewidths=0))
    panel.set_ylim(workload.agents + 0.5, 0.5)
    panel.set_ylabel("agent")
    panel.yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    panel.tick_params(axis="y", length=0)
    panel.spines[["top", "right", "left"]].set_visible(False)


def _verdict(workload: Workload, stints: list[Stint]) -> str:
    found = score(workload, stints)
    cold_starts = counted(round(found.cold_starts), "cold start")
    return f"{cold_starts}, done in {roughly(round(found.makespan * 1000))}"


def _colours(workload: Workload) -> Colours:
    colours: Colours = {None: _LOOSE}
    for n, epic in enumerate(workload.epics):
        colours[epic] = _PALETTE[n % len(_PALETTE)]
    return colours


def _legend(workload: Workload | None) -> list[Patch]:
    keys: list[tuple[str, ColorType]] = [("priming: a cold start", _COLD)]
    if workload is not None and len(workload.epics) <= _NAMED_EPICS:
        colours = _colours(workload)
        keys += [(epic[:24], colours[epic]) for epic in workload.epics]
    else:
        keys.append(("work, coloured by epic", _PALETTE[0]))
    if workload is None or any(job.ticket.parent is None for job in workload.jobs.values()):
        keys += [("priming, no epic", _LOOSE_PRIMING), ("work, no epic", _LOOSE)]
    return [Patch(facecolor=colour, label=label) for label, colour in keys]
