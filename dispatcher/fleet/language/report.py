"""A checked fleet as a terminal shows it, and as JSON."""

from collections import Counter

from rich.cells import cell_len

from dispatcher.fleet.language.diagnostics import Diagnostic, visible
from dispatcher.fleet.language.form import Agent, Fleet
from dispatcher.fleet.language.source import Source, Span
from dispatcher.fleet.placement import Placement
from dispatcher.presenting import counted

_CONTEXT = 100
"""The characters shown on each side of a diagnostic's start, for a file that is one long line."""


def diagnostic_lines(diagnostic: Diagnostic, source: Source, file_name: str) -> list[str]:
    """The first has the `file:line:column:` form that editors and CI pick up."""
    line, column = source.position(diagnostic.span.start)
    code = diagnostic.code
    excerpt, carets = _excerpt(source, line, diagnostic.span)
    margin = " " * len(str(line))
    return [
        f"{visible(file_name)}:{line}:{column}: {code.severity} {code.value} {code.title}: "
        f"{visible(diagnostic.message)}",
        f" {line} | {excerpt}",
        f" {margin} | {carets}",
        f" {margin} = fix: {diagnostic.fix}",
    ]


def summary(fleet: Fleet, file_name: str) -> str:
    severities = Counter(diagnostic.code.severity for diagnostic in fleet.diagnostics)
    counts = [
        counted(len(fleet.agents), "agent"),
        counted(severities["error"], "error") if severities["error"] else "no errors",
        *([counted(severities["warning"], "warning")] if severities["warning"] else []),
    ]
    return f"{visible(file_name)}: {', '.join(counts)}."


def as_lines(fleet: Fleet, file_name: str) -> list[str]:
    each = (diagnostic_lines(found, fleet.source, file_name) for found in fleet.diagnostics)
    return [*(line for lines in each for line in (*lines, "")), summary(fleet, file_name)]


def as_json(fleet: Fleet) -> dict[str, object]:
    return {
        "agents": [_agent_json(agent) for agent in fleet.agents],
        "diagnostics": [_diagnostic_json(each, fleet.source) for each in fleet.diagnostics],
    }


def _excerpt(source: Source, line: int, span: Span) -> tuple[str, str]:
    whole = source.line_span(line)
    start, end = max(whole.start, span.start - _CONTEXT), min(whole.end, span.start + _CONTEXT)
    marked_end = min(span.end, end)
    before, marked, after = (
        visible(source[part].replace("\t", "    "))
        for part in (Span(start, span.start), Span(span.start, marked_end), Span(marked_end, end))
    )
    before = before if start == whole.start else f"…{before}"
    after = after if end == whole.end else f"{after}…"
    return before + marked + after, " " * cell_len(before) + "^" * max(1, cell_len(marked))


def _agent_json(agent: Agent) -> dict[str, object]:
    resolved = agent.basis != "unresolved"
    return {
        "name": agent.name,
        "type": agent.type,
        "driver": agent.driver,
        "count": agent.count,
        **_placement_json(agent.placement if resolved else None),
        "default": agent.basis == "default",
        "supervisor": agent.supervisor.name if agent.supervisor else None,
        "on_restart": _placement_json(agent.placement_on_restart if resolved else None),
    }


def _placement_json(placement: Placement | None) -> dict[str, object]:
    if placement is None:
        return {"affinity": None, "worker": None}
    return {"affinity": placement.affinity, "worker": placement.worker}


def _diagnostic_json(diagnostic: Diagnostic, source: Source) -> dict[str, object]:
    line, column = source.position(diagnostic.span.start)
    end_line, end_column = source.position(diagnostic.span.end)
    return {
        "code": diagnostic.code.value,
        "name": diagnostic.code.title,
        "severity": diagnostic.code.severity,
        "line": line,
        "column": column,
        "end_line": end_line,
        "end_column": end_column,
        "message": diagnostic.message,
        "fix": diagnostic.fix,
    }
