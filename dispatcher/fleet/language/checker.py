"""Declarations to the checked form, with every diagnostic in one pass."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dispatcher.fleet.language import cautions, values
from dispatcher.fleet.language.diagnostics import Code, Diagnostic, Edit, Mistake, in_order, quoted
from dispatcher.fleet.language.entries import (
    AGENT_CLAUSE,
    BLOCK,
    SUPERVISOR_CLAUSE,
    Reading,
    Section,
    read,
)
from dispatcher.fleet.language.form import (
    DEFAULT_POLICY,
    Agent,
    Argument,
    Basis,
    Fleet,
    Pin,
    RestartPolicy,
    Supervisor,
)
from dispatcher.fleet.language.parser import parse
from dispatcher.fleet.language.pins import when_deterministic
from dispatcher.fleet.language.source import FILE_BYTES, TOO_LARGE, Source, Span, read_text
from dispatcher.fleet.language.syntax import AgentSyntax, Declaration, Entries, SupervisorSyntax
from dispatcher.fleet.placement import Placement
from events import limits
from events.errors import BadInput
from events.values import Filters

_SPACED = {"COMMA": ", ", "COLON": ": "}


def check(text: str, *, deterministic: bool = False) -> Fleet:
    """Any text gives a Fleet. See its `ok` and `diagnostics`."""
    source = Source(text)
    if len(text.encode(errors="replace")) > FILE_BYTES:
        refusal = Diagnostic(Code.LIMIT_EXCEEDED, Span(0, 0), TOO_LARGE, "Split the fleet.")
        return Fleet(source, diagnostics=(refusal,))
    fleet = _Check(source).run()
    return when_deterministic(fleet) if deterministic else fleet


def check_file(path: Path, *, deterministic: bool = False) -> Fleet:
    """Raises BadInput only for a file that is unreadable, too large or not UTF-8."""
    return check(read_text(path), deterministic=deterministic)


class _Check:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.parsed = parse(source)
        self.diagnostics = self.parsed.diagnostics
        self.agents: list[Agent] = []
        self.supervisors: list[Supervisor] = []
        self.pins: list[Pin] = []
        self.first_named: dict[tuple[str, str], Span] = {}

    def run(self) -> Fleet:
        self._members(self.parsed.declarations, None)
        self._numbered_names()
        return Fleet(
            self.source,
            tuple(self.agents),
            tuple(self.supervisors),
            tuple(self.pins),
            in_order(self.diagnostics),
            self.parsed.declarations,
            self.parsed.comments,
        )

    def _members(self, members: Iterable[Declaration], supervisor: Supervisor | None) -> None:
        for member in members:
            self._name(member)
            if isinstance(member, AgentSyntax):
                self._agent(member, supervisor)
            else:
                self._members(member.members, self._supervisor(member, supervisor))

    def _name(self, written: Declaration) -> None:
        kind, name, span = written.keyword.text, written.name.text, written.name.span
        if not name:
            return
        try:
            limits.check_name(f"{kind}'s name", name)
        except BadInput as error:
            self._report(Code.LIMIT_EXCEEDED, span, error.message, "Shorten it.")
        first = self.first_named.setdefault((kind, name), span)
        if first is not span:
            line = self.source.line_of(first)
            message = f"The {kind} {quoted(name)} is already declared on line {line}."
            self._report(Code.DUPLICATE_NAME, span, message, "Give each a name of its own.")

    def _numbered_names(self) -> None:
        """`count` gives names too."""
        counts = {agent.name: agent.count for agent in self.agents if agent.count > 1}
        for agent in self.agents:
            numbered = re.fullmatch("(.+)-(0|[1-9][0-9]{0,8})", agent.name)
            if numbered and agent.count == 1 and int(numbered[2]) < counts.get(numbered[1], 0):
                message = (
                    f"The `count` of {quoted(numbered[1])} names an agent {quoted(agent.name)}."
                )
                span = self.first_named["agent", agent.name]
                self._report(Code.DUPLICATE_NAME, span, message, "Give each a name of its own.")

    def _supervisor(self, written: SupervisorSyntax, outer: Supervisor | None) -> Supervisor:
        clause = self._read(written.clause, SUPERVISOR_CLAUSE)
        inherited = outer.policy if outer else DEFAULT_POLICY
        policy = RestartPolicy(
            restart=clause.meanings.get("restart", inherited.restart),
            within=clause.meanings.get("within", inherited.within),
            override=self._placement(written, clause) or inherited.override,
        )
        supervisor = Supervisor(written.name.text, policy, outer, written.span)
        self.supervisors.append(supervisor)
        return supervisor

    def _agent(self, written: AgentSyntax, supervisor: Supervisor | None) -> None:
        clause = self._read(written.clause, AGENT_CLAUSE)
        block = self._read(written.block, BLOCK)
        placement = self._placement(written, clause)
        agent = Agent(
            name=written.name.text,
            type=(written.returns.words[1].text or None) if written.returns else None,
            signature=_signature(written),
            arguments=tuple(self._arguments(written)),
            placement=placement or Placement.elastic(),
            basis=self._basis(written, clause, placement),
            supervisor=supervisor,
            run=block.meanings.get("run"),
            driver=block.meanings.get("driver"),
            count=block.meanings.get("count", 1),
            filters=_filters(block),
            timeout=block.meanings.get("timeout"),
            span=written.span,
        )
        self.diagnostics.extend(cautions.lost_pin(agent, clause))
        self.diagnostics.extend(cautions.shell_syntax(block))
        self.diagnostics.extend(cautions.contradictory_filters(agent, block))
        if {"run", "driver"} <= block.entries.keys():
            self.diagnostics.append(_driver_with_run(block))
        if agent.name:
            self.agents.append(agent)

    def _placement(self, written: Declaration, clause: Reading) -> Placement | None:
        """What a clause says of placement, if it says anything sound."""
        affinity, worker = clause.meanings.get("affinity"), clause.meanings.get("worker")
        if affinity == "elastic" and "worker" in clause.entries:
            self.diagnostics.append(_pin_conflict(clause))
            return None
        if worker is not None:
            owner = f"{written.keyword.text.capitalize()} {quoted(written.name.text)}"
            self.pins.append(Pin(owner, worker, clause.entries["worker"].span))
            return Placement.sticky(worker)
        if affinity is None:
            return None
        return Placement.sticky() if affinity == "sticky" else Placement.elastic()

    def _basis(self, written: AgentSyntax, clause: Reading, placement: Placement | None) -> Basis:
        if clause.diagnostics or written.span.start in self.parsed.repaired:
            return "unresolved"
        if placement is not None:
            return "declared"
        return "unresolved" if "worker" in clause.entries else "default"

    def _arguments(self, written: AgentSyntax) -> Iterator[Argument]:
        for word in written.arguments.words[1:-1:2] if written.arguments else ():
            try:
                yield ... if word.kind == "ELLIPSIS" else values.text(word)
            except Mistake as mistake:
                self.diagnostics.append(mistake.diagnostic)

    def _read(self, written: Entries | None, section: Section) -> Reading:
        reading = read(written, section)
        self.diagnostics.extend(reading.diagnostics)
        self.diagnostics.extend(cautions.reserved_priority(reading))
        return reading

    def _report(self, code: Code, span: Span, message: str, fix: str) -> None:
        self.diagnostics.append(Diagnostic(code, span, message, fix))


def _pin_conflict(clause: Reading) -> Diagnostic:
    return Diagnostic(
        Code.AFFINITY_PIN_CONFLICT,
        clause.entries["worker"].span,
        "An elastic agent moves between workers, so it cannot be pinned to one.",
        "Write `affinity = sticky` to keep the pin, or remove `worker`.",
        Edit(clause.entries["affinity"].value.span, "sticky"),
    )


def _driver_with_run(block: Reading) -> Diagnostic:
    return Diagnostic(
        Code.DRIVER_WITH_RUN,
        block.entries["run"].span,
        "A driver starts its own program, so the agent cannot have `run` as well.",
        'Remove `run`. Words for the program go in the arguments: `agent a("--model", "opus")`.',
        Edit(block.entries["run"].removal, ""),
    )


def _filters(block: Reading) -> Filters:
    given = block.meanings
    return Filters(given.get("label", ()), given.get("without_label", ()), given.get("parent"))


def _signature(written: AgentSyntax) -> str:
    parts = filter(None, (written.type_arguments, written.arguments, written.returns))
    words = (word for part in parts for word in part.words)
    return written.name.text + "".join(_SPACED.get(word.kind, word.text) for word in words)
